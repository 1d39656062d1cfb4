package telemetry

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/rs/zerolog"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/sso"
)

// NewSignInRecorder returns a function that counts the outcome of each single sign-on, and logs it unless it succeeded.
// Call it at most once.
func (m *metrics) NewSignInRecorder(logger zerolog.Logger) func(auth.User, error) {
	signIns := promauto.With(m.registry).NewCounterVec(prometheus.CounterOpts{
		Name: "recapito_oidc_sign_ins_total", Help: "Sign-ins through the OpenID Connect provider.",
	}, []string{"result"})
	accepted, denied, failed := signIns.WithLabelValues("accepted"), signIns.WithLabelValues("denied"), signIns.WithLabelValues("failed")
	logger = logger.Sample(&zerolog.BurstSampler{Burst: 10, Period: 10 * time.Second}) // anonymous requests can cause failures
	return func(user auth.User, err error) {
		switch {
		case err == nil:
			accepted.Inc()
		case apperr.HasKind(err, apperr.Forbidden):
			denied.Inc()
			logger.Warn().Str("user", user.Name).Str("subject", user.Subject).Str("error", sso.FormatError(err)).Msg("single sign-on denied")
		default:
			failed.Inc()
			logger.Warn().Str("error", sso.FormatError(err)).Msg("single sign-on failed")
		}
	}
}
