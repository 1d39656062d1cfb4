package telemetry

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// newExporter returns nil unless the environment enables traces. The exporters read their other variables themselves.
func newExporter(ctx context.Context, logger zerolog.Logger) (sdktrace.SpanExporter, error) {
	if readEnumVariable(logger, "OTEL_SDK_DISABLED", "true", "false") == "true" {
		return nil, nil
	}
	kind := readEnumVariable(logger, "OTEL_TRACES_EXPORTER", "otlp", "none")
	if kind == "none" || kind == "" && os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")+os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") == "" {
		return nil, nil
	}
	protocol := cmp.Or(
		readEnumVariable(logger, "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf", "grpc"),
		readEnumVariable(logger, "OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf", "grpc"))
	if protocol == "grpc" {
		return otlptracegrpc.New(ctx)
	}
	return otlptracehttp.New(ctx)
}

// readEnumVariable returns the first supported value in a comma-separated environment variable, or "". It logs and
// ignores other values, as the OpenTelemetry specification requires.
func readEnumVariable(logger zerolog.Logger, name string, supported ...string) (selected string) {
	for value := range strings.SplitSeq(strings.ToLower(os.Getenv(name)), ",") {
		if value = strings.TrimSpace(value); slices.Contains(supported, value) {
			selected = cmp.Or(selected, value)
		} else if value != "" {
			logger.Warn().Str("variable", name).Str("value", value).Strs("expected", supported).Msg("ignoring an unsupported OpenTelemetry setting")
		}
	}
	return selected
}
