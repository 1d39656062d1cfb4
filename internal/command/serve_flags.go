package command

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/recapito/recapito/internal/server"
	"github.com/recapito/recapito/internal/webhook"
)

const minRootKeyLength = 16

// serveFlags holds the flags of serve. Flags that need no conversion are bound directly to Config.
type serveFlags struct {
	server.Config
	storage        storageFlags
	sources        sourceFlags
	email          emailFlags
	oidc           oidcFlags
	log            logFlags
	apiKey         keyFlags
	allowNetworks  []string
	trustedProxies []string
	proxy          keyFlags
}

func (f *serveFlags) register(flags *pflag.FlagSet) {
	duration := func(value *time.Duration, name, usage string) { flags.Var((*durationValue)(value), name, usage) }
	flags.SortFlags = false

	flags.StringVar(&f.Listen, "listen", f.Listen, "`address` of the API, console and portal")
	flags.StringVar(&f.PublicURL, "public-url", "", "external base `URL` of the service, used in links")
	flags.StringVar(&f.TLSCert, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `file`")
	flags.StringVar(&f.TLSKey, "tls-key", "", "PEM `file` with the certificate's private key")
	flags.StringSliceVar(&f.trustedProxies, "trusted-proxies", nil, "`CIDRs` of reverse proxies whose X-Forwarded-For header gives the source address in the audit log")
	duration(&f.ShutdownDelay, "shutdown-delay", "keep serving for this long after /readyz starts to fail, if it was probed in the last minute")
	f.apiKey.register(flags, "api-key", "the root `key` of the API")
	f.storage.register(flags)
	f.sources.register(flags)
	f.oidc.register(flags)
	f.email.register(flags)

	flags.StringSliceVar(&f.allowNetworks, "allow-networks", nil, "private or loopback `CIDRs` to allow as endpoint addresses, including over plain HTTP")
	flags.BoolVar(&f.Egress.AllowHTTP, "allow-http", false, "allow plain HTTP to public addresses")
	f.proxy.register(flags, "proxy", "send through the proxy at this `URL`; HTTPS_PROXY and similar variables are ignored")
	duration(&f.Timeout, "timeout", "default timeout of one attempt, at most 60s")
	duration((*time.Duration)(&f.Retry.Base), "retry-base", "default retry delay after the first failure; it doubles with each failure")
	duration((*time.Duration)(&f.Retry.Cap), "retry-cap", "default maximum retry delay")
	flags.IntVar(&f.Retry.MaxAttempts, "retry-max-attempts", f.Retry.MaxAttempts, "default number of attempts before a delivery is dead-lettered")
	duration(&f.CircuitAfter, "circuit-after", "open an endpoint's circuit breaker, and send only probes, after it has failed for this long")
	duration(&f.DisableAfter, "disable-after", "disable a subscription after it has failed for this long")

	duration(&f.Retention, "retention", "retention period of finished events")
	duration(&f.AuditRetention, "audit-retention", "retention period of audit entries")
	duration(&f.ArchiveAfter, "archive-after", "move finished events and dead letters from Redis to the archive after at most this long")
	duration(&f.IdempotencyWindow, "idempotency-window", "minimum time for which a caller-supplied event id is deduplicated")
	duration(&f.DeadLetterRetention, "dead-letter-retention", "retention period of dead letters (default unlimited)")
	flags.Var((*byteSize)(&f.MaxPayload), "max-payload", "maximum size of an event's data")
	flags.BoolVar(&f.RequireEventTypes, "require-event-types", false, "reject events and subscriptions with a type that is not in the catalog")

	f.log.register(flags)
	flags.StringVar(&f.PprofListen, "pprof-listen", "", "serve pprof on this loopback `address`")
	flags.Lookup("pprof-listen").Hidden = true
}

// resolve validates the flags and reads the keys. It generates missing keys only after validation succeeds.
func (f *serveFlags) resolve() (config server.Config, err error) {
	config = f.Config
	if err := f.checkRanges(); err != nil {
		return config, err
	}
	if config.Logger, err = f.log.newLogger(); err != nil {
		return config, err
	}
	if config.Egress.AllowNetworks, err = parseNetworks("allow-networks", f.allowNetworks); err != nil {
		return config, err
	}
	if config.TrustedProxies, err = parseNetworks("trusted-proxies", f.trustedProxies); err != nil {
		return config, err
	}
	proxyURL, err := f.proxy.readNonBlank()
	if err != nil {
		return config, err
	}
	if config.Egress.Proxy, err = parseURLFlag("proxy", proxyURL, "http", "https"); err != nil {
		return config, err
	}
	if config.PublicURL, err = parseOrigin(f.PublicURL); err != nil {
		return config, err
	}
	if config.Sources, err = f.sources.resolve(); err != nil {
		return config, err
	}
	if config.Email, err = f.email.resolve(); err != nil {
		return config, err
	}
	if config.SingleSignOn, err = f.oidc.resolve(); err != nil {
		return config, err
	}
	if err := f.generateMissingKeys(); err != nil {
		return config, err
	}
	if config.RootKey, err = f.apiKey.read(); err != nil {
		return config, err
	}
	if len(config.RootKey) < minRootKeyLength || strings.ContainsFunc(config.RootKey, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return config, fmt.Errorf("the API key must be at least %d ASCII characters without spaces; `recapito keygen` generates one", minRootKeyLength)
	}
	config.Storage, err = f.storage.resolve(config.Logger)
	return config, err
}

func (f *serveFlags) checkRanges() error {
	isValidRetryDelay := func(delay webhook.Duration) bool {
		return time.Duration(delay) >= webhook.MinRetryBase && time.Duration(delay) <= webhook.MaxRetryWait
	}
	for _, rule := range []struct {
		valid   bool
		message string
	}{
		{(f.TLSCert == "") == (f.TLSKey == ""), "--tls-cert and --tls-key must be set together"},
		{f.Timeout > 0 && f.Timeout <= webhook.MaxTimeout, "--timeout must be greater than 0s and at most 60s"},
		{isValidRetryDelay(f.Retry.Base), "--retry-base must be from 10ms to 168h"},
		{isValidRetryDelay(f.Retry.Cap), "--retry-cap must be from 10ms to 168h"},
		{f.Retry.MaxAttempts >= 1 && f.Retry.MaxAttempts <= webhook.MaxAttempts, "--retry-max-attempts must be from 1 to 100"},
		{f.DisableAfter > 0, "--disable-after must be greater than 0s"},
		{f.AuditRetention > 0, "--audit-retention must be greater than 0s"},
		{f.Retention > 0, "--retention must be greater than 0s"},
		{f.MaxPayload > 0 && f.MaxPayload <= 16<<20, "--max-payload must be greater than 0 and at most 16MiB"},
	} {
		if !rule.valid {
			return errors.New(rule.message)
		}
	}
	return f.storage.check()
}

// generateMissingKeys generates the keys that no flag sets. This requires a private Redis, because nodes that share a Redis need the same keys.
func (f *serveFlags) generateMissingKeys() error {
	dir, encryptionKey := f.storage.getDataDir(), &f.storage.encryptionKey
	switch {
	case f.apiKey.isSet() && encryptionKey.isSet():
		return nil
	case !f.storage.isPrivate():
		return errors.New("--redis-url requires --api-key and --encryption-key (or their -file variants), " +
			"identical on every node; `recapito keygen` generates both")
	}
	if !encryptionKey.isSet() {
		if err := ensureEncryptionKey(dir); err != nil {
			return err
		}
		encryptionKey.file = dir.EncryptionKeyFile()
	}
	if f.apiKey.isSet() {
		return nil
	}
	f.apiKey.file = dir.APIKeyFile()
	return ensureKeyFile(f.apiKey.file, newRootKey())
}

// parseNetworks parses CIDRs. An address without a prefix length is a single-host network.
func parseNetworks(flagName string, texts []string) ([]netip.Prefix, error) {
	var networks []netip.Prefix
	for text := range strings.FieldsSeq(strings.Join(texts, " ")) {
		if address, err := netip.ParseAddr(text); err == nil {
			text = fmt.Sprint(address, "/", address.BitLen())
		}
		network, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, fmt.Errorf("--%s: %q is not a network such as 10.0.0.0/8", flagName, text)
		}
		networks = append(networks, network.Masked())
	}
	return networks, nil
}

// parseOrigin parses --public-url. Pages use root-relative links, so a path is not allowed.
func parseOrigin(text string) (string, error) {
	parsed, err := parseURLFlag("public-url", text, "https", "http")
	if parsed == nil {
		return "", err
	}
	origin := parsed.Scheme + "://" + parsed.Host
	if !strings.EqualFold(origin, strings.TrimRight(text, "/")) {
		return "", fmt.Errorf("--public-url can have only a scheme, host and port, as in %s", origin)
	}
	return strings.ToLower(origin), nil
}

// parseURLFlag returns nil for an empty text. Its error does not quote the text, which may hold a password.
func parseURLFlag(name, text string, schemes ...string) (*url.URL, error) {
	if text == "" {
		return nil, nil
	}
	parsed, err := url.Parse(text)
	// An unescaped /, ? or # in a password terminates the authority, which leaves the @ in the path, query or fragment.
	if err != nil || parsed.Hostname() == "" || !slices.Contains(schemes, parsed.Scheme) || strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@") {
		hint := ""
		if strings.Contains(text, "@") {
			hint = "; percent-encode a password, as in %2F for /"
		}
		return nil, fmt.Errorf("--%s must be a URL that starts with %s://%s", name, strings.Join(schemes, ":// or "), hint)
	}
	return parsed, nil
}
