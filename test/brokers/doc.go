// Package brokers tests the Kafka, RabbitMQ and SQS sources against kfake, a real RabbitMQ and moto, all on loopback.
// Run it with make test-brokers.
package brokers
