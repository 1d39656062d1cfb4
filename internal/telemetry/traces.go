package telemetry

import (
	"context"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5/middleware"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/recapito/recapito/dispatcher"
	"github.com/recapito/recapito/internal/version"
	"github.com/recapito/recapito/internal/webhook"
)

const traceParentHeader = "traceparent"

// tracing creates a span for each publish and each attempt. A nil *tracing is disabled, and costs one nil check.
type tracing struct {
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
	w3c      propagation.TraceContext
}

// newTracing returns nil if traces are disabled. An invalid setting is logged, and never stops the service.
func newTracing(ctx context.Context, logger zerolog.Logger) *tracing {
	exporter, err := newExporter(ctx, logger)
	if err != nil {
		logger.Warn().Err(err).Msg("cannot create the trace exporter; traces are disabled")
	}
	if exporter == nil || err != nil {
		return nil
	}
	sampledLogger := logger.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { sampledLogger.Warn().Err(err).Msg("OpenTelemetry error") }))
	serviceResource, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "recapito"), attribute.String("service.version", version.String())),
		resource.WithFromEnv(), resource.WithTelemetrySDK())
	if err != nil {
		logger.Warn().Err(err).Msg("ignoring the invalid entries of OTEL_RESOURCE_ATTRIBUTES")
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(serviceResource))
	return &tracing{provider: provider, tracer: provider.Tracer("github.com/recapito/recapito")}
}

// TracePublishes creates a span for each publish request, as a child of its traceparent header if it has one.
func (t *tracing) TracePublishes(next http.Handler) http.Handler {
	if t == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route, tenant := matchPublishRoute(r.URL.Path)
		if r.Method != http.MethodPost || route == "" {
			next.ServeHTTP(w, r)
			return
		}
		ctx, span := t.tracer.Start(t.w3c.Extract(r.Context(), propagation.HeaderCarrier(r.Header)), "publish",
			trace.WithSpanKind(trace.SpanKindServer))
		defer span.End()
		response := middleware.NewWrapResponseWriter(w, r.ProtoMajor)
		next.ServeHTTP(response, r.WithContext(ctx))

		span.SetAttributes(
			attribute.String("http.request.method", r.Method),
			attribute.String("http.route", route),
			attribute.Int("http.response.status_code", response.Status()))
		if response.Status() < 400 { // The tenant name is validated only in that case.
			span.SetAttributes(attribute.String("recapito.tenant", tenant))
		} else if response.Status() >= 500 {
			span.SetStatus(codes.Error, "")
		}
	})
}

// TraceParent returns the span of a publish in the form that is stored with its events, or "" if tracing is off.
func (t *tracing) TraceParent(ctx context.Context) string {
	if t == nil {
		return ""
	}
	carrier := propagation.MapCarrier{}
	t.w3c.Inject(ctx, carrier)
	return carrier[traceParentHeader]
}

// traceAttempt records a completed attempt as a span that is a child of its publish span, and links to it.
func (t *tracing) traceAttempt(report *dispatcher.Report) {
	if t == nil {
		return
	}
	result := &report.Result
	ctx := t.w3c.Extract(context.Background(), propagation.MapCarrier{traceParentHeader: report.Event.TraceParent})
	_, span := t.tracer.Start(ctx, "attempt",
		trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(result.StartedAt), trace.WithLinks(trace.LinkFromContext(ctx)))
	defer span.End(trace.WithTimestamp(result.StartedAt.Add(time.Duration(result.DurationMS) * time.Millisecond)))
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(
		attribute.String("recapito.tenant", report.Subscription.Tenant),
		attribute.String("recapito.subscription.id", report.Subscription.ID),
		attribute.String("recapito.delivery.id", report.DeliveryID),
		attribute.String("recapito.event.id", report.Event.ID),
		attribute.String("recapito.event.type", report.Event.Type),
		attribute.Int("recapito.attempt", result.Number),
		attribute.String("recapito.outcome", string(report.Outcome)),
		attribute.String("url.full", getOrigin(result.URL)))
	if result.StatusCode != 0 {
		span.SetAttributes(attribute.Int("http.response.status_code", result.StatusCode))
	}
	if isFailure(report) {
		span.SetAttributes(attribute.String("error.type", classifyFailure(result)))
		span.SetStatus(codes.Error, webhook.MaskURLPathsInText(result.Error))
	}
}

func (t *tracing) flushTraces() {
	if t == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}
