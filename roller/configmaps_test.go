package roller

import (
	"context"
	"errors"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"zoneroller/cloud"
	"zoneroller/internal/status"
	"zoneroller/roller/journal"
	"zoneroller/roller/roll"
	"zoneroller/test/apiserver"
	"zoneroller/test/kube"
)

func TestAStaleLeaderCannotOverwrite(t *testing.T) {
	const group cloud.GroupID = "asg/general"
	ctx, holder := t.Context(), "old"
	client := kubernetes.NewForConfigOrDie(&rest.Config{Host: "http://kubernetes.invalid", Transport: apiserver.New(func(*kube.Kind) {})})
	store := func(name string) journal.Store {
		confirm := func(context.Context) error { return lo.Ternary(holder == name, nil, errors.New("not the holder")) }
		return newConfigMaps(client.CoreV1().ConfigMaps("kube-system"), func() []*corev1.ConfigMap { return nil }, journal.Leader{Name: name, Confirm: confirm})
	}
	save := func(s journal.Store, id cloud.GroupID, replaced int) error {
		_, err := s.Save(ctx, &journal.Journal{Version: journal.Version, Roll: roll.State{Roll: roll.Roll{Replaced: replaced}}}, status.Group{ID: id})
		return err
	}

	old := store("old")
	lo.Must(old.Load(ctx, nil))
	lo.Must0(save(old, group, 1))

	// The new leader has only loaded, and the old one has not noticed.
	holder = "new"
	lo.Must(store("new").Load(ctx, nil))
	if save(old, group, 2) == nil || save(old, "asg/another", 1) == nil {
		t.Error("the old leader wrote a journal")
	}
	if _, err := old.Load(ctx, nil); err == nil {
		t.Error("the old leader learnt the version to write over")
	}
	if entries := lo.Must(store("new").Load(ctx, nil)); len(entries) != 1 || entries[group].Journal.Roll.Replaced != 1 {
		t.Errorf("the journals are now %+v", entries)
	}
}
