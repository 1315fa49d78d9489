package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
)

const (
	// lookEvery is how often a handover reads what no watch tells it of.
	lookEvery = 10 * time.Second
	// failFor is how long such reads may fail in a row.
	failFor = 2 * time.Minute
)

// await polls until nothing is lacking, and says each new thing that is.
func (h *handover) await(ctx context.Context, lacking func(context.Context) (string, error)) error {
	var said string
	succeeded := time.Now()
	err := wait.PollUntilContextCancel(ctx, min(lookEvery, h.settings.Interval), true, func(ctx context.Context) (bool, error) {
		lacks, err := lacking(ctx)
		switch {
		case err == nil:
			succeeded = time.Now()
		case ctx.Err() != nil, exit.CodeOf(err) != 0, apierrors.IsForbidden(err), time.Since(succeeded) >= failFor:
			return false, err
		default:
			lacks = "a call succeeds: " + err.Error()
		}
		if lacks != "" && lacks != said {
			said = lacks
			h.log.Info().Msgf("waiting until %s", lacks)
		}
		return lacks == "", nil
	})
	if err != nil && ctx.Err() != nil && said != "" {
		return fmt.Errorf("%w while waiting until %s; to continue, %w", whyEnded(ctx), said, errRepeat)
	}
	return err
}

// awaitTurn lets the handovers of one apply go one after another where no service runs.
func (h *handover) awaitTurn(ctx context.Context) error {
	return h.await(ctx, func(ctx context.Context) (string, error) {
		view, err := h.records().Read(ctx)
		return lo.Ternary(view.LedByCommand(), "the command that runs as "+view.Leader+" has ended", ""), err
	})
}

// awaitFirstNode gives a receiver that has only just launched the time to join, since until then it looks like another cluster's.
func (h *handover) awaitFirstNode(ctx context.Context) error {
	until := time.Now().Add(h.settings.ReadyTimeout)
	return h.await(ctx, func(ctx context.Context) (string, error) {
		nodes, err := h.records().Nodes(ctx)
		joined := func(g cloud.Group) bool {
			return slices.ContainsFunc(g.Instances, func(i cloud.Instance) bool { return nodes.Find(string(i.Machine)) != nil })
		}
		receiver := h.moves.Receiver
		booting := len(receiver.Instances) > 0 && !joined(receiver) && slices.ContainsFunc(h.moves.Older, joined) && time.Now().Before(until)
		return lo.Ternary(booting, fmt.Sprintf("the first node of %s has joined", receiver.ID), ""), err
	})
}

// awaitEKS reads the account again until EKS has copied the receiver's size from its Auto Scaling group. Any later
// change to the node group's sizes sends EKS's own figure back, which would end the nodes that it does not count.
func (h *handover) awaitEKS(ctx context.Context) error {
	return h.await(ctx, func(ctx context.Context) (string, error) {
		moves, err := h.account.find(ctx, string(h.moves.Receiver.ID))
		if err != nil {
			return "", err
		}
		h.moves = moves
		receiver := moves.Receiver
		if !receiver.Managed || len(moves.Occupied()) > 0 {
			return "", nil
		}
		shown, known, err := h.account.NodeGroupSize(ctx, receiver)
		switch size := receiver.Scaling.Desired; {
		case err != nil:
			return "", err
		case !known:
			h.log.Warn().Msgf("eks:DescribeNodegroup is denied; change no size of %s until EKS shows its desired size of %d", receiver.Aliases[0], size)
		case shown != size:
			return fmt.Sprintf("EKS shows the desired size of %s as %d, and not %d", receiver.Aliases[0], size, shown), nil
		}
		return "", nil
	})
}
