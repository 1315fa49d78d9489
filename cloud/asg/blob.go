package asg

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/samber/lo"

	"zoneroller/cloud"
)

// A blob is "<tags>:<base64 of gzip>", cut into tags. The count lets a reader ignore the tail of a longer, earlier blob.
const (
	blobPrefix = overridePrefix + "journal-"
	// blobTags is the most that one call takes, and only one call is atomic.
	blobTags     = 25
	tagValueSize = 256
	countSize    = len("00:")
	// ownWriteWins is how long after a write a read may still show the tags from before it.
	ownWriteWins = time.Minute
)

// blobs keeps each group's journal in its tags.
type blobs struct {
	api api

	mu     sync.Mutex
	states map[cloud.GroupID]blobState
}

// blobState is what is known of a group's blob.
type blobState struct {
	// chunks are the tags without blobPrefix, and nil until they have been read or written.
	chunks map[string]string
	// written is when this process last changed them.
	written time.Time
	// keys are all that may exist, including those of writes whose outcome is unknown.
	keys []string
}

// LoadBlob returns the blob in the group's tags, or nil. It makes no call for a group that has been read.
func (b *blobs) LoadBlob(ctx context.Context, group cloud.GroupID) ([]byte, error) {
	state, err := b.stateOf(ctx, group)
	if err != nil || len(state.chunks) == 0 {
		return nil, err
	}
	blob, err := decodeBlob(state.chunks)
	if err != nil {
		return nil, fmt.Errorf("%w on %s: %w", cloud.ErrCorruptBlob, group, err)
	}
	return blob, nil
}

// SaveBlob replaces the blob in the group's tags. Nil deletes it.
func (b *blobs) SaveBlob(ctx context.Context, group cloud.GroupID, blob []byte) error {
	if _, err := b.stateOf(ctx, group); err != nil {
		return refused(err)
	}
	chunks, err := encodeBlob(blob)
	if err != nil {
		return refused(fmt.Errorf("saving the journal of %s: %w", group, err))
	}
	if blob == nil {
		err = b.trim(ctx, group, chunks)
	} else {
		err = b.put(ctx, group, chunks)
	}
	if err == nil {
		b.change(group, func(s *blobState) { s.chunks, s.written = chunks, time.Now() })
	}
	return err
}

func (b *blobs) put(ctx context.Context, group cloud.GroupID, chunks map[string]string) error {
	keys := slices.Sorted(maps.Keys(chunks))
	b.change(group, func(s *blobState) { s.keys = lo.Union(s.keys, keys) })
	err := write(ctx, group, b.api.scaling.CreateOrUpdateTags, &autoscaling.CreateOrUpdateTagsInput{Tags: blobTagList(group, keys, chunks)})
	if failureOf(err).code == "LimitExceeded" {
		return fmt.Errorf("the journal needs %d of the group's 50 tags, so remove other tags or lower ROLLER_MAX_SURGE: %w", len(keys), err)
	}
	if err == nil {
		_ = b.trim(ctx, group, chunks) // Readers ignore the tail, and the next save tries again.
	}
	return err
}

// trim deletes every chunk but those to keep.
func (b *blobs) trim(ctx context.Context, group cloud.GroupID, keep map[string]string) error {
	state := b.change(group, func(*blobState) {})
	surplus := lo.Without(state.keys, lo.Keys(keep)...)
	slices.Sort(surplus)
	for keys := range slices.Chunk(surplus, blobTags) {
		if err := write(ctx, group, b.api.scaling.DeleteTags, &autoscaling.DeleteTagsInput{Tags: blobTagList(group, keys, nil)}); err != nil {
			return err
		}
	}
	b.change(group, func(s *blobState) { s.keys = lo.Without(s.keys, surplus...) })
	return nil
}

func blobTagList(group cloud.GroupID, keys []string, values map[string]string) []types.Tag {
	return lo.Map(keys, func(key string, _ int) types.Tag {
		return types.Tag{
			ResourceId: new(group.Name()), ResourceType: new("auto-scaling-group"),
			Key: new(blobPrefix + key), Value: lo.EmptyableToPtr(values[key]), PropagateAtLaunch: new(false),
		}
	})
}

func (b *blobs) stateOf(ctx context.Context, group cloud.GroupID) (blobState, error) {
	if state := b.change(group, func(*blobState) {}); state.chunks != nil {
		return state, nil
	}
	asked := time.Now()
	raw, err := b.api.describeOne(ctx, group)
	if err != nil {
		return blobState{}, err
	}
	return b.sawTags(group, raw, asked), nil
}

// sawTags takes note of a read that began at asked. Raw is nil for a group that does not exist.
func (b *blobs) sawTags(group cloud.GroupID, raw *types.AutoScalingGroup, asked time.Time) blobState {
	return b.change(group, func(s *blobState) {
		if chunks := under(blobPrefix, tagsOf(raw)); asked.Sub(s.written) > ownWriteWins {
			s.chunks, s.keys = chunks, lo.Union(s.keys, lo.Keys(chunks))
		}
		if raw == nil {
			s.keys = nil
		}
	})
}

func (b *blobs) change(group cloud.GroupID, change func(*blobState)) blobState {
	b.mu.Lock()
	defer b.mu.Unlock()
	state := b.states[group]
	change(&state)
	b.states[group] = state
	return state
}

func chunkKey(index int) string { return fmt.Sprintf("%02d", index) }

func encodeBlob(blob []byte) (map[string]string, error) {
	chunks := map[string]string{}
	if blob == nil {
		return chunks, nil
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write(blob); err != nil {
		return nil, err
	}
	if err := packer.Close(); err != nil {
		return nil, err
	}
	text := base64.StdEncoding.EncodeToString(packed.Bytes())
	count := (countSize + len(text) + tagValueSize - 1) / tagValueSize
	if count > blobTags {
		return nil, fmt.Errorf("it needs %d tags and only %d can be written at once, so lower ROLLER_MAX_SURGE", count, blobTags)
	}
	for i, chunk := range lo.ChunkString(fmt.Sprintf("%02d:%s", count, text), tagValueSize) {
		chunks[chunkKey(i)] = chunk
	}
	return chunks, nil
}

// decodeBlob relies on gzip's checksum to catch a missing or edited tag.
func decodeBlob(chunks map[string]string) ([]byte, error) {
	head, text, _ := strings.Cut(chunks[chunkKey(0)], ":")
	count, err := strconv.Atoi(head)
	if err != nil || count > blobTags {
		return nil, fmt.Errorf("%s%s does not start with a count", blobPrefix, chunkKey(0))
	}
	for i := 1; i < count; i++ {
		text += chunks[chunkKey(i)]
	}
	unpacker, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unpacker)
}
