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

// installed reports whether the chart's Deployment is there, and is not being deleted.
func (a *app) installed(ctx context.Context) (bool, error) {
	ctx, err := a.configure(ctx, settings.Console)
	if err != nil {
		return false, err
	}
	if err := a.connect(); err != nil {
		return false, err
	}
	deployment, err := a.kube.AppsV1().Deployments(a.settings.Namespace).Get(ctx, chartName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("look for the Deployment: %w", err)
	}
	return deployment.DeletionTimestamp == nil, nil
}

// deleteAccount comes last, because it ends the cleanup Job's own access.
func (a *app) deleteAccount(ctx context.Context) error {
	if err := unlessGone(a.kube.CoreV1().ServiceAccounts(a.settings.Namespace).Delete(ctx, chartName, metav1.DeleteOptions{})); err != nil {
		return fmt.Errorf("remove the ServiceAccount: %w", err)
	}
	return nil
}
