package stack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/eventreplay/replay/internal/retry"
)

// ClusterSize is the number of brokers in a [KafkaCluster].
const ClusterSize = 3

// ClusterRequestTimeout is the brokers' request.timeout.ms, whose default is 30 s. A transaction marker that is in flight when
// its partition falls below min.insync.replicas waits that long, and so does every later marker from its coordinator to that broker.
const ClusterRequestTimeout = 5 * time.Second

var clusterProperties = map[string]string{
	"default.replication.factor":               "3",
	"min.insync.replicas":                      "2",
	"offsets.topic.replication.factor":         "3",
	"transaction.state.log.replication.factor": "3",
	"transaction.state.log.min.isr":            "2",
	// Each broker coordinates some groups and transactions.
	"offsets.topic.num.partitions":         "3",
	"transaction.state.log.num.partitions": "3",

	"request.timeout.ms":             fmt.Sprint(ClusterRequestTimeout.Milliseconds()),
	"broker.session.timeout.ms":      "3000",
	"log.cleaner.dedupe.buffer.size": "8388608", // the default is a third of the heap
}

// KafkaCluster is three nodes on loopback, each both broker and controller. Its internal topics have replication
// factor 3 and min.insync.replicas=2, so it stays available while one node is stopped, killed or frozen.
type KafkaCluster struct {
	// Brokers is in the order of node ids, which start at 1.
	Brokers []*Kafka
}

// StartKafkaCluster starts a cluster with no data, and returns once every broker serves groups and transactions.
// properties are added to each broker's, and override them.
func StartKafkaCluster(ctx context.Context, properties map[string]string) (*KafkaCluster, error) {
	options := KafkaOptions{Properties: maps.Clone(clusterProperties)}
	maps.Copy(options.Properties, properties)
	c := &KafkaCluster{}
	for index := range int32(ClusterSize) {
		broker, err := newKafkaNode(index+1, options)
		if err != nil {
			return nil, fmt.Errorf("set up Kafka node %d: %w", index+1, err)
		}
		c.Brokers = append(c.Brokers, broker)
	}
	// No node is ready without the others.
	starts, ctx := errgroup.WithContext(ctx)
	for _, broker := range c.Brokers {
		starts.Go(func() error {
			if err := broker.createServer(ctx, options, c.Brokers); err != nil {
				return fmt.Errorf("set up Kafka node %d: %w", broker.nodeID, err)
			}
			return broker.Restart(ctx)
		})
	}
	if err := starts.Wait(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Addrs returns the address of each broker.
func (c *KafkaCluster) Addrs() (addrs []string) {
	for _, broker := range c.Brokers {
		addrs = append(addrs, broker.Addr())
	}
	return addrs
}

// GetBroker returns the broker with a node id from 1 to [ClusterSize].
func (c *KafkaCluster) GetBroker(nodeID int32) *Kafka { return c.Brokers[nodeID-1] }

// WaitUntilFenced returns once the other brokers no longer list broker, which must be stopped, killed or frozen.
// By then it leads no replicated partition.
func (c *KafkaCluster) WaitUntilFenced(ctx context.Context, broker *Kafka) error {
	others := slices.DeleteFunc(slices.Clone(c.Brokers), func(other *Kafka) bool { return other == broker })
	return waitForMetadata(ctx, others, func(metadata *kmsg.MetadataResponse) error {
		for _, listed := range metadata.Brokers {
			if listed.NodeID == broker.nodeID {
				return fmt.Errorf("broker %d is not fenced", broker.nodeID)
			}
		}
		return nil
	})
}

// WaitUntilInSync returns once every broker reports that all replicas of all partitions are in sync.
func (c *KafkaCluster) WaitUntilInSync(ctx context.Context) error {
	return waitForMetadata(ctx, c.Brokers, func(metadata *kmsg.MetadataResponse) error {
		for _, topic := range metadata.Topics {
			for _, partition := range topic.Partitions {
				if len(partition.ISR) < len(partition.Replicas) {
					return fmt.Errorf("partition %d of %s has the ISR %v, expected %v", partition.Partition, *topic.Topic, partition.ISR, partition.Replicas)
				}
			}
		}
		return nil
	})
}

// ElectPreferredLeaders gives a broker its roles back after an outage, which Kafka does only every five minutes.
// It returns once every broker reports that each partition's first replica leads it. All brokers must be running.
func (c *KafkaCluster) ElectPreferredLeaders(ctx context.Context) error {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(c.Addrs()...))
	if err != nil {
		return err
	}
	defer admin.Close()
	return waitForMetadata(ctx, c.Brokers, func(metadata *kmsg.MetadataResponse) error {
		checkErr := checkPreferredLeaders(metadata)
		if checkErr == nil {
			return nil
		}
		// An election has no effect on a partition whose first replica is out of sync, so each poll repeats it.
		_, err := admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, nil)
		return errors.Join(checkErr, err)
	})
}

func checkPreferredLeaders(metadata *kmsg.MetadataResponse) error {
	for _, topic := range metadata.Topics {
		for _, partition := range topic.Partitions {
			if partition.Leader != partition.Replicas[0] {
				return fmt.Errorf("partition %d of %s has the leader %d, expected %d", partition.Partition, *topic.Topic, partition.Leader, partition.Replicas[0])
			}
		}
	}
	return nil
}

// Close kills the brokers and deletes their data.
func (c *KafkaCluster) Close() {
	for _, broker := range c.Brokers {
		if broker.server != nil {
			broker.Close()
		}
	}
}

// waitForMetadata polls each of brokers in turn, until check accepts its metadata or startTimeout expires.
func waitForMetadata(ctx context.Context, brokers []*Kafka, check func(*kmsg.MetadataResponse) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for _, broker := range brokers {
		var checkErr error
		err := retry.Poll(ctx, 100*time.Millisecond, func() (bool, error) {
			checkErr = broker.checkMetadata(ctx, check)
			return checkErr == nil, nil
		})
		if err != nil {
			return fmt.Errorf("wait for the metadata of broker %d: %w\n%s", broker.nodeID, errors.Join(err, checkErr), broker.server.readLogs())
		}
	}
	return nil
}

// checkMetadata calls check with this broker's metadata of all topics. It connects to no other broker.
func (k *Kafka) checkMetadata(ctx context.Context, check func(*kmsg.MetadataResponse) error) error {
	ctx, cancel := context.WithTimeout(ctx, readinessCheckTimeout)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(k.Addr()))
	if err != nil {
		return err
	}
	defer client.Close()
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return err
	}
	return check(metadata)
}
