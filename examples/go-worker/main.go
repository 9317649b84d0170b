// Command go-worker delivers the events of a topic to one destination. It obeys a replay's routing, and reports its failures.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/event"
)

const deliveryTimeout = 10 * time.Second

type worker struct {
	integration   event.Integration
	url           string
	failuresTopic string
	client        *kgo.Client
}

// failureReport is a record of the failures topic.
type failureReport struct {
	MessageID     string `json:"message_id"`
	WriteKey      string `json:"write_key,omitempty"`
	IntegrationID string `json:"integration_id"`
	ReceivedAt    string `json:"received_at,omitempty"`
	Reason        string `json:"reason"`
}

func main() {
	var w worker
	brokers := flag.String("brokers", "localhost:9092", "the seed brokers")
	topic := flag.String("topic", "", "the topic to consume")
	group := flag.String("group", "", "the consumer group")
	namespace := flag.String("namespace", "replay", "the replayer's namespace")
	flag.StringVar(&w.integration.Name, "name", "", "the integration's name")
	flag.StringVar(&w.integration.ID, "id", "", "the integration's id")
	flag.BoolVar(&w.integration.IsWarehouse, "warehouse", false, "the integration is a warehouse")
	flag.StringVar(&w.url, "url", "", "the destination's URL")
	flag.Parse()
	if *topic == "" || *group == "" || w.integration.Name == "" || w.integration.ID == "" || w.url == "" {
		log.Fatal("--topic, --group, --name, --id and --url are required")
	}
	w.failuresTopic = *namespace + ".failures"
	if err := w.run(strings.Split(*brokers, ","), *topic, *group); err != nil {
		log.Fatal(err)
	}
}

func (w *worker) run(brokers []string, topic, group string) (err error) {
	w.client, err = kgo.NewClient(
		kgo.SeedBrokers(brokers...),
		kgo.ConsumerGroup(group),
		kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.DisableAutoCommit(),
	)
	if err != nil {
		return err
	}
	defer w.client.Close()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	for {
		fetches := w.client.PollRecords(ctx, 100)
		if ctx.Err() != nil {
			return nil
		}
		if err := fetches.Err(); err != nil {
			return err
		}
		if err := w.handleRecords(context.WithoutCancel(ctx), fetches.Records()); err != nil {
			return err
		}
	}
}

// handleRecords commits the offsets only after each record is delivered, skipped or reported.
func (w *worker) handleRecords(ctx context.Context, records []*kgo.Record) error {
	for _, record := range records {
		getHeader := func(name string) []byte { return findHeader(record, name) }
		if !event.Admits(w.integration, getHeader, record.Value) {
			continue
		}
		deliveryErr := w.deliverEvent(record.Value)
		if deliveryErr == nil {
			continue
		}
		if err := w.reportFailure(ctx, record.Value, deliveryErr); err != nil {
			return err
		}
	}
	return w.client.CommitRecords(ctx, records...)
}

func findHeader(record *kgo.Record, name string) []byte {
	for _, header := range record.Headers {
		if header.Key == name {
			return header.Value
		}
	}
	return nil
}

func (w *worker) deliverEvent(value []byte) error {
	client := http.Client{Timeout: deliveryTimeout}
	response, err := client.Post(w.url, "application/json", bytes.NewReader(value))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("HTTP %d", response.StatusCode)
	}
	return nil
}

func (w *worker) reportFailure(ctx context.Context, value []byte, cause error) error {
	var fields struct {
		MessageID  string `json:"messageId"`
		WriteKey   string `json:"writeKey"`
		ReceivedAt string `json:"receivedAt"`
	}
	if err := json.Unmarshal(value, &fields); err != nil || fields.MessageID == "" {
		log.Printf("cannot report an event without a messageId: %v", cause)
		return nil
	}
	report, err := json.Marshal(failureReport{
		MessageID:     fields.MessageID,
		WriteKey:      fields.WriteKey,
		IntegrationID: w.integration.ID,
		ReceivedAt:    fields.ReceivedAt,
		Reason:        cause.Error(),
	})
	if err != nil {
		return err
	}
	return w.client.ProduceSync(ctx, &kgo.Record{Topic: w.failuresTopic, Value: report}).FirstErr()
}
