package filter

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/reader/jsonstream"
)

const benchmarkEventFormat = `{"type":"track","event":"Order Completed","writeKey":"web_prod","messageId":"9f1c2d34-5b6a-4c7d-8e9f-%012d",` +
	`"userId":"user-%[1]d","anonymousId":"0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d","timestamp":"2026-07-03T09:00:00.120Z",` +
	`"sentAt":"2026-07-03T09:00:00.450Z","receivedAt":"2026-07-03T09:00:00.734Z","integrations":{"All":true},` +
	`"context":{"ip":"203.0.113.7","locale":"en-US","library":{"name":"analytics.js","version":"4.1.0"},"city":%q,` +
	`"userAgent":"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36",` +
	`"page":{"path":"/checkout/done","referrer":"https://shop.example/checkout","title":"Thank you","url":"https://shop.example/checkout/done"}},` +
	`"properties":{"orderId":"o-1234567","total":129.5,"currency":"USD","coupon":null,"tags":["summer","gift"],"products":[` +
	`{"sku":"sku-1001","name":"Walking boots","price":99.5,"quantity":1},{"sku":"sku-2002","name":"Wool socks","price":15,"quantity":2}]}}` + "\n"

// BenchmarkScan measures the per-event path of a full scan: split, evaluate and encode 1,000 events.
func BenchmarkScan(b *testing.B) {
	const mapping = `{messageId: properties.orderId, time: sentAt, name: event, writeKey: writeKey, userId: [context.traits.id, context.ip]}`
	for _, c := range []struct{ name, city, mapping string }{{"ascii", "Zurich", "{}"}, {"unicode", "Zürich 東京", "{}"}, {"mapped", "Zurich", mapping}} {
		b.Run(c.name, func(b *testing.B) {
			var text []byte
			for i := range 1000 {
				text = fmt.Appendf(text, benchmarkEventFormat, i, c.city)
			}
			spec, _, _ := config.ReadSpec("spec", strings.NewReader(`sourceConfig: {scopes: {writeKeys: web_prod}, mapping: `+c.mapping+`}`))
			rules, err := Compile(spec, config.Sink{}.WithDefaults(), submittedAt, 2000)
			if err != nil {
				b.Fatal(err)
			}
			evaluator := rules.NewEvaluator("events.json")
			evaluator.Matches = rules.NewMatchTracker(rules.ListScopeValues())
			var reader jsonstream.Reader
			var header []byte
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				reader.Reset(bytes.NewReader(text), 4<<20, func(int) error { return nil })
				err := reader.ReadItems(func(item *record.Item) bool {
					header = evaluator.Evaluate(item).Encode(header).Header
					return true
				})
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
