package asg

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"zoneroller/cloud"
)

const (
	templateReuse = cloud.ReadLag
	// templateUnused is how long a template that no group launches stays in memory.
	templateUnused = time.Hour
	aliasPrefix    = "resolve:ssm:"
)

// templateRef is a launch template as a group names it. Its version may be $Latest or $Default.
type templateRef struct{ id, name, version string }

func refOf(spec *types.LaunchTemplateSpecification) templateRef {
	return templateRef{aws.ToString(spec.LaunchTemplateId), aws.ToString(spec.LaunchTemplateName), cmp.Or(aws.ToString(spec.Version), "$Default")}
}

// number is zero for $Latest and $Default.
func (ref templateRef) number() int64 {
	number, _ := strconv.ParseInt(ref.version, 10, 64)
	return number
}

func (ref templateRef) String() string { return cmp.Or(ref.name, ref.id) }

// template is one version of a launch template.
type template struct {
	id, name string
	version  int64
	image    string
	// aliased means that the image comes from an SSM parameter, and can change within the version.
	aliased bool
	// defaultType is launched unless an override names another.
	defaultType string
	// checksums are of its settings, by their names in the API.
	checksums map[string]uint32
}

// templates resolves the versions of launch templates, and shares each answer among the groups.
type templates struct {
	ec2 *ec2.Client

	mu      sync.Mutex
	entries map[templateRef]*templateEntry
}

// templateEntry is the last answer for a templateRef, shared by the groups that launch it.
type templateEntry struct {
	used time.Time // guarded by templates.mu

	turn     turn
	template template
	err      error
	asked    time.Time
}

func (ts *templates) entryFor(ref templateRef) *templateEntry {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	entry := lo.CoalesceOrEmpty(ts.entries[ref], &templateEntry{turn: make(turn, 1)})
	ts.entries[ref], entry.used = entry, time.Now()
	return entry
}

// resolve reuses an answer that was asked for no earlier than since.
func (ts *templates) resolve(ctx context.Context, ref templateRef, since time.Time) (template, error) {
	entry := ts.entryFor(ref)
	if err := entry.turn.take(ctx); err != nil {
		return template{}, err
	}
	defer entry.turn.release()
	immutable := ref.id != "" && ref.number() > 0 && entry.template.version > 0 && !entry.template.aliased
	if !immutable && entry.asked.Before(since) {
		entry.asked = time.Now()
		entry.template, entry.err = ts.askTemplate(ctx, ref, entry.template)
	}
	return entry.template, entry.err
}

// askTemplate takes one request while the version stays the same. An answer with the alias
// resolved does not show that there was one, so a new version is first read as it is written.
func (ts *templates) askTemplate(ctx context.Context, ref templateRef, last template) (template, error) {
	if last.aliased {
		if now, err := ts.describeTemplate(ctx, ref, true); err != nil || now.id == last.id && now.version == last.version {
			return now, err
		}
	}
	now, err := ts.describeTemplate(ctx, ref, false)
	if err != nil || !strings.HasPrefix(now.image, aliasPrefix) {
		return now, err
	}
	ref.version = strconv.FormatInt(now.version, 10)
	return ts.describeTemplate(ctx, ref, true)
}

func (ts *templates) describeTemplate(ctx context.Context, ref templateRef, aliased bool) (template, error) {
	input := &ec2.DescribeLaunchTemplateVersionsInput{Versions: []string{ref.version}, LaunchTemplateId: lo.EmptyableToPtr(ref.id), ResolveAlias: lo.EmptyableToPtr(aliased)}
	if ref.id == "" {
		input.LaunchTemplateName = &ref.name
	}
	out, err := call(ctx, "launch template "+ref.String(), ts.ec2.DescribeLaunchTemplateVersions, input)
	if err != nil {
		return template{}, err
	}
	if len(out.LaunchTemplateVersions) == 0 {
		return template{}, fmt.Errorf("launch template %s has no version %s", ref, ref.version)
	}
	return newTemplate(ref, out.LaunchTemplateVersions[0], aliased), nil
}

func newTemplate(ref templateRef, found ec2types.LaunchTemplateVersion, aliased bool) template {
	return template{
		id:      cmp.Or(aws.ToString(found.LaunchTemplateId), ref.id),
		name:    cmp.Or(aws.ToString(found.LaunchTemplateName), ref.String()),
		version: aws.ToInt64(found.VersionNumber),
		image:   aws.ToString(lo.FromPtr(found.LaunchTemplateData).ImageId),
		aliased: aliased,

		defaultType: string(lo.FromPtr(found.LaunchTemplateData).InstanceType),
		checksums:   checksumsOf(found.LaunchTemplateData),
	}
}

func (ts *templates) forgetUnused() {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	maps.DeleteFunc(ts.entries, func(_ templateRef, entry *templateEntry) bool { return time.Since(entry.used) > templateUnused })
}
