"""Deliver the events of a topic to one destination, obey a replay's routing, and report failures."""

import argparse
import json
import logging
import urllib.request
from dataclasses import dataclass
from http.client import HTTPException

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer

from routing import Integration, admits, parse_object

DELIVERY_TIMEOUT_SECONDS = 10

logger = logging.getLogger(__name__)


@dataclass
class Worker:
    """A consumer for one integration."""

    integration: Integration
    url: str
    failures_topic: str
    consumer: Consumer
    producer: Producer

    def consume_forever(self) -> None:
        """Commit an offset only after its record is delivered, skipped or reported."""
        while True:
            records = self.consumer.consume(num_messages=100, timeout=0.5)
            for record in records:
                self._handle_record(record)
            if records:
                self.consumer.commit(asynchronous=False)

    def _handle_record(self, record: Message) -> None:
        if record.error():
            raise KafkaException(record.error())
        value = record.value() or b""
        headers = {name: header for name, header in dict(record.headers() or []).items() if isinstance(header, bytes)}
        if not admits(self.integration, headers, value):
            return
        request = urllib.request.Request(self.url, data=value, headers={"Content-Type": "application/json"})
        try:
            urllib.request.urlopen(request, timeout=DELIVERY_TIMEOUT_SECONDS).close()
        except (OSError, HTTPException) as error:
            self._report_failure(value, str(error))

    def _report_failure(self, value: bytes, reason: str) -> None:
        event = parse_object(value)
        if not event.get("messageId"):
            logger.warning("cannot report an event without a messageId: %s", reason)
            return
        report = {
            "message_id": event["messageId"],
            "write_key": event.get("writeKey"),
            "integration_id": self.integration.id,
            "received_at": event.get("receivedAt"),
            "reason": reason,
        }
        self.producer.produce(self.failures_topic, json.dumps(report).encode(), on_delivery=_raise_produce_error)
        self.producer.flush()


def _raise_produce_error(error: KafkaError | None, _record: Message) -> None:
    if error is not None:
        raise KafkaException(error)


def main() -> None:
    """Run the worker until it is interrupted."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brokers", default="localhost:9092", help="the seed brokers")
    parser.add_argument("--topic", required=True, help="the topic to consume")
    parser.add_argument("--group", required=True, help="the consumer group")
    parser.add_argument("--namespace", default="replay", help="the replayer's namespace")
    parser.add_argument("--name", required=True, help="the integration's name")
    parser.add_argument("--id", required=True, help="the integration's id")
    parser.add_argument("--warehouse", action="store_true", help="the integration is a warehouse")
    parser.add_argument("--url", required=True, help="the destination's URL")
    arguments = parser.parse_args()

    consumer = Consumer(
        {
            "bootstrap.servers": arguments.brokers,
            "group.id": arguments.group,
            "isolation.level": "read_committed",
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
        }
    )
    consumer.subscribe([arguments.topic])
    worker = Worker(
        integration=Integration(arguments.name, arguments.id, arguments.warehouse),
        url=arguments.url,
        failures_topic=f"{arguments.namespace}.failures",
        consumer=consumer,
        producer=Producer({"bootstrap.servers": arguments.brokers, "enable.idempotence": True}),
    )
    try:
        worker.consume_forever()
    finally:
        consumer.close()


if __name__ == "__main__":
    main()
