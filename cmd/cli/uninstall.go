package cli

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/internal/settings"
)

// chartName is that of the chart's Deployment and of its ServiceAccount.
const chartName = "zoneroller"

// stillInstalled reports whether the chart's Deployment is there, and is not being deleted.
func stillInstalled(ctx context.Context, inv *invocation) (bool, error) {
	ctx, s, err := inv.open(ctx, settings.Console)
	if err != nil {
		return false, err
	}
	if err := s.connect(); err != nil {
		return false, err
	}
	deployment, err := s.kube.AppsV1().Deployments(s.settings.Namespace).Get(ctx, chartName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("look for the Deployment: %w", err)
	}
	return deployment.DeletionTimestamp == nil, nil
}

// deleteAccount comes last, because it ends the cleanup Job's own access.
func deleteAccount(ctx context.Context, s *session) error {
	if err := unlessGone(s.kube.CoreV1().ServiceAccounts(s.settings.Namespace).Delete(ctx, chartName, metav1.DeleteOptions{})); err != nil {
		return fmt.Errorf("remove the ServiceAccount: %w", err)
	}
	return nil
}
