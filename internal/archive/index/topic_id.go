package index

import (
	"context"
	"errors"
	"io"

	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/store"
)

// ChainTopic says under which topic id the chains of a topic are stored. The chains that began
// on brokers without topic ids continue under [schema.ZeroTopicID] after the topic gets an id.
type ChainTopic struct {
	// ID is the TopicID of the chains' [PartitionID].
	ID string
	// unsavedSuccessor is the content for the successor file, or "" if there is nothing to save.
	unsavedSuccessor string
}

// formatSuccessorKey returns the key of the file that holds the id of the only topic that may continue the chains
// of [schema.ZeroTopicID], or that id itself if none may. Without the file, a recreated topic would continue them too.
func (x *Index) formatSuccessorKey() string { return x.prefix + schema.ZeroTopicID + "/successor" }

// FindChainTopic returns where the chains of the topic with topicID are. listEndOffsets returns the topic's log end offsets.
func (x *Index) FindChainTopic(ctx context.Context, topicID string, listEndOffsets func() (map[int32]int64, error)) (ChainTopic, error) {
	own := ChainTopic{ID: topicID}
	if topicID == schema.ZeroTopicID {
		return own, nil
	}
	hasZeroChains := false
	hasSuccessor := false
	err := x.Archive.Store.List(ctx, x.prefix+schema.ZeroTopicID+"/", func(object store.Object) error {
		hasZeroChains = true
		hasSuccessor = hasSuccessor || object.Key == x.formatSuccessorKey()
		return nil
	})
	if err != nil || !hasZeroChains {
		return own, err
	}
	var found ChainTopic
	var successor string
	if hasSuccessor {
		successor, err = x.readSuccessor(ctx)
	} else {
		successor, err = x.chooseSuccessor(ctx, topicID, listEndOffsets)
		found.unsavedSuccessor = successor
	}
	found.ID = topicID
	if successor == topicID {
		found.ID = schema.ZeroTopicID
	}
	return found, err
}

// SaveChainTopic makes a result of [Index.FindChainTopic] permanent. It fails if another writer has saved a different one.
func (x *Index) SaveChainTopic(ctx context.Context, found ChainTopic) error {
	if found.unsavedSuccessor == "" {
		return nil
	}
	_, createErr := x.Archive.Store.Create(ctx, x.formatSuccessorKey(), []byte(found.unsavedSuccessor))
	if !errors.Is(createErr, store.ErrExists) {
		return createErr
	}
	saved, err := x.readSuccessor(ctx)
	if err != nil || saved == found.unsavedSuccessor {
		return err
	}
	return createErr
}

func (x *Index) readSuccessor(ctx context.Context) (string, error) {
	body := x.Archive.Store.Read(ctx, store.Object{Key: x.formatSuccessorKey()})
	defer body.Close()
	topicID, err := io.ReadAll(body)
	return string(topicID), err
}

// chooseSuccessor returns topicID, or [schema.ZeroTopicID] if the index has a chain with a real
// topic id, or a chain that ends after the topic's partition and so belongs to a deleted topic.
func (x *Index) chooseSuccessor(ctx context.Context, topicID string, listEndOffsets func() (map[int32]int64, error)) (string, error) {
	var chainEnds map[PartitionID]int64
	err := x.WithChains(ctx, func(chains []*Chain) error {
		chainEnds = CollectEnds(chains)
		return nil
	})
	if err != nil {
		return "", err
	}
	endOffsets, err := listEndOffsets() // after the chains, which may still grow
	if err != nil {
		return "", err
	}
	for partition, chainEnd := range chainEnds {
		hasOwnChain := partition.TopicID != schema.ZeroTopicID && chainEnd > 0
		if hasOwnChain || chainEnd > endOffsets[partition.Number] {
			return schema.ZeroTopicID, nil
		}
	}
	return topicID, nil
}
