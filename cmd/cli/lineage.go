package cli

import (
	"context"
	"fmt"
	"maps"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/cloud/asg"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/install"
	"zoneroller/cmd/lineage"
	"zoneroller/cmd/show"
	"zoneroller/internal/orders"
	"zoneroller/internal/status"
	"zoneroller/roller"
)

// lineages finds handovers in the account.
type lineages struct{ *asg.Provider }

func (s *session) lineages(ctx context.Context) (lineages, error) {
	if !s.settings.Kubernetes {
		return lineages{}, exit.Usage.Errorf("a handover needs a cluster, and ROLLER_KUBERNETES is false")
	}
	account, err := s.awsConfig(ctx)
	if err == nil && account.Region == "" {
		err = errNoRegion
	}
	return lineages{s.groupsIn(account)}, err
}

func (l lineages) find(ctx context.Context, receiver string) (lineage.Handover, error) {
	all, err := l.Lineages(ctx)
	if err != nil {
		return lineage.Handover{}, fmt.Errorf("find the lineage: %w", err)
	}
	return lineage.Find(receiver, all)
}

// selectAsTagged chooses these groups in place of those of the settings.
func (s *selection) selectAsTagged(groups []cloud.GroupID) {
	s.settings.ASG, s.settings.ASGTags, s.settings.NodePools = nil, nil, nil
	s.asTagged = lo.Map(groups, func(id cloud.GroupID, _ int) string { return id.Name() })
}

// previewHandover plans the selected groups as if it had been ordered. It fails if it would have pods move twice, or for ever.
func previewHandover(ctx context.Context, s *session, h lineage.Handover) ([]status.Group, error) {
	var after install.View
	plan, err := s.preview(ctx, roller.Question{Orders: func(o *orders.Orders) {
		h.Order(o)
		after.Orders.Groups = maps.Clone(o.Groups)
	}})
	if err != nil {
		return nil, err
	}
	after.Groups = selectedIn(plan)
	for _, source := range h.Sources() {
		if err := after.CheckMove(source, h.Receiver.ID); err != nil {
			return nil, err
		}
	}
	return after.Groups, nil
}

// planHandover also returns why handover would refuse to begin, if it would.
func planHandover(ctx context.Context, s *selection, receiver string) (result show.Plan, refusal, err error) {
	all, err := s.lineages(ctx)
	if err != nil {
		return result, nil, err
	}
	h, err := all.find(ctx, receiver)
	if err != nil {
		return result, nil, err
	}
	if len(h.Older) == 0 {
		s.log.Info().Msg(nothingToHandOver(h))
	}
	s.selectAsTagged(h.Groups())
	s.adoptLoosening(ctx, h.Groups())
	planned, err := previewHandover(ctx, s.session, h)
	for _, g := range planned {
		if g.ID != h.Receiver.ID || len(h.Older) == 0 || unread(g) {
			result.Groups = append(result.Groups, show.ForPeople(g))
		}
	}
	return result, h.Refusal(planned), err
}

func nothingToHandOver(h lineage.Handover) string {
	return fmt.Sprintf("the lineage %q has no group older than %s, so there is nothing to hand over", h.Lineage, h.Receiver.ID)
}
