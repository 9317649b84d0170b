package kafka

import (
	"context"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eventreplay/replay/internal/retry"
)

const (
	healthCheckInterval = 250 * time.Millisecond
	// stallDuration is longer than a fetch's maximum wait, so an idle consumer causes no probe.
	stallDuration = 700 * time.Millisecond
	// probeMargin is how much longer than twice the fastest probe another may take.
	probeMargin  = 400 * time.Millisecond
	probeTimeout = 5 * time.Second
	// maxWitnessCount limits the probes of addresses that are not stalled.
	maxWitnessCount = 3
	defaultPort     = "9092"
)

// healthMonitor excludes a broker that accepts connections and never responds. Without it, each request that a client
// sends there waits for 10 s or more, even after Kafka has moved the broker's partitions: a client keeps using its seeds.
//
// A broker is excluded only if the cluster no longer lists it, so one that is merely slow keeps its connections.
// The monitor sends no request while no connection is stalled.
type healthMonitor struct {
	connections *connectionTracker
	seeds       []string
	// newProbeClient returns a client that bypasses connections.
	newProbeClient func(address string) (*kgo.Client, error)
	goroutines     sync.WaitGroup

	probeClientsMu sync.Mutex
	probeClients   map[string]*kgo.Client // by address

	mu              sync.Mutex
	listedAddresses []string // of the brokers in the latest metadata that a probe received
}

// normalizeAddresses returns the addresses in the form in which a client dials them.
func normalizeAddresses(addresses []string) (normalized []string) {
	for _, address := range addresses {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			host = strings.Trim(address, "[]")
			port = defaultPort
		}
		normalized = append(normalized, net.JoinHostPort(host, port))
	}
	return normalized
}

// selectSeeds returns the seeds for a new client: those that are not excluded, or else the cluster's other brokers as well.
func (m *healthMonitor) selectSeeds() []string {
	seeds := slices.DeleteFunc(slices.Clone(m.seeds), m.connections.isExcluded)
	if len(seeds) > 0 {
		return seeds
	}
	return slices.Concat(m.getListedAddresses(), m.seeds)
}

func (m *healthMonitor) getListedAddresses() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.listedAddresses
}

// run returns after ctx ends.
func (m *healthMonitor) run(ctx context.Context) {
	for retry.Sleep(ctx, healthCheckInterval) == nil {
		stalled := m.connections.listStalledAddresses(time.Now(), stallDuration)
		if len(stalled) == 0 {
			continue
		}
		for _, address := range m.findHungAddresses(ctx, stalled, m.selectWitnesses(stalled)) {
			m.connections.exclude(address)
			m.goroutines.Go(func() { m.includeWhenResponsive(ctx, address) })
		}
	}
	m.goroutines.Wait()
	for _, client := range m.probeClients {
		client.Close()
	}
}

// selectWitnesses returns addresses that can tell which brokers the cluster lists.
func (m *healthMonitor) selectWitnesses(stalled []string) (witnesses []string) {
	for _, address := range slices.Concat(m.connections.listAddresses(), m.seeds) {
		isSelected := slices.Contains(stalled, address) || slices.Contains(witnesses, address)
		if !isSelected && !m.connections.isExcluded(address) {
			witnesses = append(witnesses, address)
		}
	}
	return witnesses[:min(len(witnesses), maxWitnessCount)]
}

// findHungAddresses returns the stalled addresses that do not answer a probe and that no responding broker lists.
// It returns none if no broker responds.
func (m *healthMonitor) findHungAddresses(ctx context.Context, stalled, witnesses []string) (hung []string) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	start := time.Now()
	startMargin := sync.OnceFunc(func() { time.AfterFunc(time.Since(start)+probeMargin, cancel) })
	addresses := slices.Concat(stalled, witnesses)
	listings := make([][]string, len(addresses)) // nil for an address that did not respond
	var probes sync.WaitGroup
	for index, address := range addresses {
		probes.Go(func() {
			listings[index] = m.fetchBrokerAddresses(ctx, address)
			if listings[index] != nil {
				startMargin()
			}
		})
	}
	probes.Wait()
	listed := slices.Concat(listings...)
	if len(listed) == 0 {
		return nil
	}
	slices.Sort(listed)
	m.mu.Lock()
	m.listedAddresses = slices.Compact(listed)
	m.mu.Unlock()
	for index, address := range stalled {
		if listings[index] == nil && !slices.Contains(m.getListedAddresses(), address) {
			hung = append(hung, address)
		}
	}
	return hung
}

// includeWhenResponsive also includes an address whose connections fail, which a client handles itself.
func (m *healthMonitor) includeWhenResponsive(ctx context.Context, address string) {
	_ = retry.Poll(ctx, healthCheckInterval, func() (bool, error) { // after an error, the address is included too
		client, err := m.newProbeClient(address) // an earlier probe's timeout would fail this one on a shared connection
		if err != nil {
			return false, err
		}
		defer client.Close()
		probeCtx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		_, _ = fetchSeedMetadata(probeCtx, client)
		return probeCtx.Err() == nil, nil
	})
	m.connections.include(address)
}

// fetchBrokerAddresses returns the brokers that the one at address lists, or nil if the request fails.
func (m *healthMonitor) fetchBrokerAddresses(ctx context.Context, address string) (addresses []string) {
	client, err := m.getProbeClient(address)
	if err != nil {
		return nil
	}
	metadata, err := fetchSeedMetadata(ctx, client)
	if err != nil {
		return nil
	}
	for _, broker := range metadata.Brokers {
		addresses = append(addresses, net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))))
	}
	return addresses
}

// fetchSeedMetadata sends one request to the client's first seed, and to no other broker.
func fetchSeedMetadata(ctx context.Context, client *kgo.Client) (*kmsg.MetadataResponse, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // nil would mean all topics
	return request.RequestWith(ctx, client.SeedBrokers()[0])
}

func (m *healthMonitor) getProbeClient(address string) (*kgo.Client, error) {
	m.probeClientsMu.Lock()
	defer m.probeClientsMu.Unlock()
	if client := m.probeClients[address]; client != nil {
		return client, nil
	}
	client, err := m.newProbeClient(address)
	if err == nil {
		m.probeClients[address] = client
	}
	return client, err
}
