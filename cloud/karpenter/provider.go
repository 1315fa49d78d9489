package karpenter

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
)

const (
	// everyPool selects all pools, and names the group that reports when they cannot be listed.
	everyPool   = "*"
	callTimeout = 30 * time.Second
)

// Provider is the cloud.Provider for NodePools.
type Provider struct {
	client   dynamic.Interface
	selected []string
	store    *store
	classes  *classes
	// feeds starts the informers when it is first called.
	feeds func() []*feed
	// launching admits one launch at a time, so that each counts the last against the pool's limits.
	launching chan struct{}
}

var _ cloud.Provider = (*Provider)(nil)

// New makes no call. Its informers start when a pool is first read, call changed from their own goroutines, and stop with ctx.
func New(ctx context.Context, client dynamic.Interface, pools []string, changed func()) *Provider {
	s := newStore()
	return &Provider{
		client: client, selected: pools, store: s,
		classes:   &classes{client: client, known: map[classRef]nodeClass{}},
		launching: make(chan struct{}, 1),
		feeds: sync.OnceValue(func() []*feed {
			return []*feed{
				startFeed(ctx, client, nodePools, decodePool, s.putPool, s.dropPool, changed),
				startFeed(ctx, client, nodeClaims, decodeClaim, s.putClaim, s.dropClaim, changed),
			}
		}),
	}
}

// Read implements cloud.Provider.
func (p *Provider) Read(ctx context.Context, also []cloud.GroupID) ([]cloud.Group, error) {
	wanted := lo.FilterMap(also, func(id cloud.GroupID, _ int) (string, bool) { return id.Name(), id.Kind() == cloud.NodePool })
	names := lo.Union(p.selected, wanted)
	if len(names) == 0 {
		return nil, nil
	}
	trouble := p.awaitFeeds(ctx)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	now, all := p.store.view(), slices.Contains(p.selected, everyPool)
	if all && !trouble.Holds() {
		names = lo.Union(lo.Without(names, everyPool), lo.Keys(now.pools))
	}
	slices.Sort(names)
	return lo.Map(names, func(name string, _ int) cloud.Group {
		group := cloud.Group{Unread: trouble}
		if !trouble.Holds() {
			group = p.readPool(ctx, now, name)
		}
		group.ID, group.Selected = cloud.NodePool.Group(name), all || slices.Contains(p.selected, name)
		return group
	}), nil
}

func (p *Provider) readPool(ctx context.Context, now view, name string) cloud.Group {
	pool, found := now.pools[name]
	if !found {
		return cloud.Group{Unread: reason.GroupMissing.Because("NodePool %q does not exist, or is being deleted", name).Fix("check ROLLER_NODEPOOLS")}
	}
	damage := pool.Damage
	for _, m := range now.in(name) {
		damage = lo.CoalesceOrEmpty(damage, m.Damage)
	}
	if damage != "" {
		return cloud.Group{Unread: reason.GroupUnreadable.Because("%s", damage)}
	}
	class, err := p.classes.get(ctx, pool.class())
	if err != nil {
		return cloud.Group{Unread: reason.GroupUnreadable.Because("%v", err)}
	}
	return newGroup(pool, class, now)
}

// awaitFeeds says why the store cannot be trusted, if it cannot.
func (p *Provider) awaitFeeds(ctx context.Context) reason.Reason {
	for _, f := range p.feeds() {
		if trouble := f.await(ctx); trouble.Holds() {
			return trouble
		}
	}
	return reason.Reason{}
}

// OpenBudget says why Karpenter would replace the drifted nodes of a pool that has been read. Read tells only once one has drifted.
func (p *Provider) OpenBudget(group cloud.GroupID) reason.Reason {
	if pool, found := p.store.view().pools[group.Name()]; found {
		return pool.openBudget()
	}
	return reason.Reason{}
}

// HeldBudgets lists the pools, selected or not, whose drift Karpenter may never act on. It is empty without Karpenter.
func (p *Provider) HeldBudgets(ctx context.Context) ([]cloud.GroupID, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	list, err := p.resource(nodePools).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing NodePools: %w", err)
	}
	var held []cloud.GroupID
	for i := range list.Items {
		if pool := decodePool(&list.Items[i]); pool.driftHeld() {
			held = append(held, pool.id())
		}
	}
	slices.Sort(held)
	return held, nil
}

func (p *Provider) resource(name resourceName) dynamic.ResourceInterface {
	return p.client.Resource(name.at("v1"))
}
