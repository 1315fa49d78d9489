package karpenter

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
)

const (
	// lostShown is how long a claim that vanished before its launch is still reported.
	lostShown     = 5 * time.Minute
	endRemembered = time.Hour
	// noteKept is as long as a token must stay safe to repeat.
	noteKept = 8 * time.Hour
)

// store joins what the informers have seen with this process's own writes, which they may not have seen yet.
type store struct {
	mu     sync.Mutex
	pools  map[string]knownPool
	claims map[string]*nodeClaim
	notes  map[string]note
	// ended holds the last claim with a node to have gone from each place.
	ended map[poolZone]member
}

type poolZone struct{ pool, zone string }

type knownPool struct {
	*nodePool
	// hashSeen is when this process first saw the pool's present hash.
	hashSeen time.Time
}

// note is what this process knows of a claim beyond the object.
type note struct {
	// created is zero unless this process created it.
	created time.Time
	// deleted and cleared record this process's Terminate and ClearLaunchMarks.
	deleted, cleared bool
	// gone is when the object vanished, and lost is its last state if that was a failed launch.
	gone time.Time
	lost *nodeClaim
}

// member is a claim with its note.
type member struct {
	*nodeClaim
	note
}

// view is the store at one moment. Its members are sorted by name.
type view struct {
	pools   map[string]knownPool
	members []member
	// lost are the roller's claims that vanished before their launch, in no order.
	lost []member
	// ended are the last claims with a node to have gone from each pool and zone within the hour, the latest first.
	ended []member
}

func newStore() *store {
	return &store{pools: map[string]knownPool{}, claims: map[string]*nodeClaim{}, notes: map[string]note{}, ended: map[poolZone]member{}}
}

func (s *store) putPool(pool *nodePool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known, found := s.pools[pool.Name]
	if !found || known.Annotations[hashAnnotation] != pool.Annotations[hashAnnotation] {
		known.hashSeen = time.Now()
	}
	s.pools[pool.Name] = knownPool{pool, known.hashSeen}
}

func (s *store) dropPool(pool *nodePool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.pools, pool.Name)
}

func (s *store) putClaim(claim *nodeClaim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.claims[claim.Name] = claim
}

func (s *store) dropClaim(claim *nodeClaim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := member{claim, s.notes[claim.Name]}
	delete(s.claims, claim.Name)
	if claim.launched() {
		s.ended[poolZone{claim.pool(), claim.zone()}] = member{claim, note{gone: time.Now()}}
	}
	if !m.ours() {
		delete(s.notes, claim.Name)
		return
	}
	if m.gone = time.Now(); !claim.launched() && !m.deleted {
		m.lost = claim
	}
	s.notes[claim.Name] = m.note
}

// assume adds a claim that a call has returned, unless the informer was quicker.
func (s *store) assume(claim *nodeClaim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.notes[claim.Name]
	if s.claims[claim.Name] == nil && n.gone.IsZero() {
		s.claims[claim.Name] = claim
	}
	n.created = time.Now()
	s.notes[claim.Name] = n
}

// amend changes the note of a claim that exists.
func (s *store) amend(name string, change func(*note)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := s.notes[name]; s.claims[name] != nil {
		change(&n)
		s.notes[name] = n
	}
}

// find returns the claim if it exists, and whether it is known ever to have.
func (s *store) find(name string) (claim *nodeClaim, existed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.claims[name], s.claims[name] != nil || !s.notes[name].gone.IsZero()
}

func (s *store) view() view {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.notes, func(_ string, n note) bool { return !n.gone.IsZero() && time.Since(n.gone) > noteKept })
	now := view{pools: lo.PickBy(s.pools, func(_ string, pool knownPool) bool { return pool.DeletionTimestamp == nil })}
	for name, claim := range s.claims {
		now.members = append(now.members, member{claim, s.notes[name]})
	}
	for name, n := range s.notes {
		if n.lost == nil || s.claims[name] != nil {
			continue
		}
		now.lost = append(now.lost, member{n.lost, n})
		if time.Since(n.gone) < lostShown {
			now.members = append(now.members, member{n.lost, n})
		}
	}
	maps.DeleteFunc(s.ended, func(_ poolZone, m member) bool { return time.Since(m.gone) > endRemembered })
	now.ended = slices.SortedFunc(maps.Values(s.ended), func(a, b member) int { return cmp.Or(b.gone.Compare(a.gone), cmp.Compare(a.Name, b.Name)) })
	slices.SortFunc(now.members, func(a, b member) int { return cmp.Compare(a.Name, b.Name) })
	return now
}

func (v view) in(pool string) []member {
	return lo.Filter(v.members, func(m member, _ int) bool { return m.pool() == pool })
}

// replacedBy returns the claim that a launch stands in for, or else the one that its pods run on, or nil.
func (v view) replacedBy(launch cloud.Launch) *member {
	for _, m := range slices.Concat(v.members, v.ended) {
		hosts := func(pod *cluster.Pod) bool { return pod.Node != "" && string(pod.Node) == m.Status.NodeName }
		if m.Name == string(launch.Replaces) || launch.Replaces == "" && slices.ContainsFunc(launch.Pods, hosts) {
			return &m
		}
	}
	return nil
}

// modelFor returns the claim to resemble for a launch that refills a pool, and so has no pods to go by:
// the one that has just gone from its zone, or else a neighbour, which is all that a restart leaves. It may be nil.
func (v view) modelFor(pool string, zone cluster.Zone) *member {
	all := lo.Filter(slices.Concat(v.ended, v.members), func(m member, _ int) bool { return m.pool() == pool && m.launched() })
	if len(all) == 0 {
		return nil
	}
	return new(lo.FindOrElse(all, all[0], func(m member) bool { return m.zone() == string(zone) }))
}

// ours reports whether a roller launched it.
func (m member) ours() bool { return m.launchMarked() || !m.created.IsZero() }

func (m member) deleting() bool { return m.DeletionTimestamp != nil || m.deleted || !m.gone.IsZero() }
