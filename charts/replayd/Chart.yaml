apiVersion: v2
name: replayd
description: Replays archived events onto Kafka, on commands from a control topic
type: application
version: 0.1.0
kubeVersion: ">=1.25.0-0"
