package cli

import (
	"context"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/signer"
)

// verifierFlags holds the flags that verify and receive share.
type verifierFlags struct {
	verifier    signer.Verifier
	headerNames map[string]string
}

func (f *verifierFlags) addFlags(cmd *cobra.Command) {
	addChoiceFlag(cmd, &f.verifier.Encoding, "secret-encoding", "the secret's encoding", signer.TextSecret, signer.HexSecret, signer.Base64Secret)
	cmd.Flags().StringToStringVar(&f.headerNames, "header-name", nil, "a renamed header as `role=Name`; the roles are signature, timestamp and id")
}

// applyHeaderNames copies the values of --header-name to f.verifier.Headers.
func (f *verifierFlags) applyHeaderNames(cmd *cobra.Command) error {
	headers := &f.verifier.Headers
	roles := map[string]*string{"signature": &headers.Signature, "timestamp": &headers.Timestamp, "id": &headers.ID}
	for role, name := range f.headerNames {
		if roles[role] == nil {
			return usageErrorf(cmd, "--header-name has the role %.40q; expected signature, timestamp or id", role)
		}
		*roles[role] = name
	}
	return nil
}

type verifyFlags struct {
	verifierFlags
	subscriptionID string
	headers        []string
	bodyFile       string
	ignoreAge      bool
}

func newVerifyCommand() *cobra.Command {
	var f verifyFlags
	cmd := newCommand("verify [FILE]", "Verify a captured request's signature, and diagnose a failure", `
recapito verify request.http --secret whsec_…
recapito verify request.http --subscription shop --ignore-age
recapito verify --header 'X-Webhook-Signature: t=1798912800,v1=…' --body body.json --secret whsec_…`, f.run)
	cmd.Long = `Verify the signature of a captured request. If it is invalid, print the likely reason.

	FILE, or standard input, contains the raw request: its headers, an empty line and its
	body. Only --subscription needs a running server. The exit code is 0 only if the
	signature is valid.`

	flags := cmd.Flags()
	flags.StringArrayVar(&f.verifier.Secrets, "secret", nil, "the signing `secret`, or the public key for ed25519; repeat it to try several")
	addSubscriptionFlag(cmd, &f.subscriptionID, "use the secret and the settings of the subscription with this `id`")
	addChoiceFlag(cmd, &f.verifier.Scheme, "signature", "require this signature scheme", signer.Schemes()...)
	f.addFlags(cmd)
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "a `'Name: value'` of the request, with --body")
	addNonEmptyFlag(cmd, &f.bodyFile, "body", "a `file` that contains only the body, or - for standard input")
	addDurationFlag(cmd, &f.verifier.Tolerance, "tolerance", "5m", "the maximum age of the timestamp")
	flags.BoolVar(&f.ignoreAge, "ignore-age", false, "accept a timestamp of any age")
	return cmd
}

func (f *verifyFlags) run(ctx context.Context, s *session, args []string) error {
	if err := f.configureVerifier(ctx, s); err != nil {
		return err
	}
	request, err := f.readRequest(ctx, s, args)
	if err != nil {
		return err
	}
	v := diagnoseSignature(f.verifier, request, f.ignoreAge)
	err = s.printResult(v, func() {
		s.printf("%s", v.Detail)
		s.printFields("Scheme", v.Scheme, "Event", v.EventID, "Signed at", v.SignedAt)
	})
	if err == nil && !v.Valid {
		return errAlreadyReported
	}
	return err
}

// configureVerifier completes f.verifier. Flags take precedence over the subscription's settings.
func (f *verifyFlags) configureVerifier(ctx context.Context, s *session) error {
	v := &f.verifier
	v.Tolerance = max(v.Tolerance, time.Nanosecond) // zero would select the default
	if err := f.applyHeaderNames(s.cmd); err != nil {
		return err
	}
	if f.subscriptionID == "" {
		if strings.Join(v.Secrets, "") == "" {
			return usageErrorf(s.cmd, "--secret or --subscription is required")
		}
		return nil
	}

	sub, err := s.tenant.Subscription(ctx, f.subscriptionID)
	if err != nil {
		return err
	}
	v.Headers = v.Headers.Or(signer.Headers{Signature: sub.HeaderNames.Signature, Timestamp: sub.HeaderNames.Timestamp, ID: sub.HeaderNames.ID})
	if v.Encoding == "" {
		v.Encoding = signer.Encoding(sub.SecretEncoding)
	}
	if len(v.Secrets) == 0 {
		secret, err := s.tenant.Secret(ctx, f.subscriptionID)
		if v.Secrets = []string{secret.Secret}; secret.PublicKey != "" {
			v.Secrets = append(v.Secrets, secret.PublicKey)
		}
		if !secret.OverlapEndsAt.IsZero() {
			s.logf("Until %s requests may be signed with the previous secret; pass it with --secret to verify them.", s.formatTime(secret.OverlapEndsAt))
		}
		return err
	}
	return nil
}

func (f *verifyFlags) readRequest(ctx context.Context, s *session, args []string) (request capturedRequest, err error) {
	if f.bodyFile == "" && len(f.headers) == 0 {
		if len(args) == 0 && isTerminal(os.Stdin) {
			return request, usageErrorf(s.cmd, "expected a FILE that contains the request, or --header and --body")
		}
		text, err := readText(ctx, append(args, "-")[0])
		if err != nil {
			return request, err
		}
		return parseCapture(text)
	}

	if f.bodyFile == "" || len(f.headers) == 0 || len(args) > 0 {
		return request, usageErrorf(s.cmd, "expected either a FILE with the whole request, or both --header and --body")
	}
	request.header = http.Header{}
	for _, header := range f.headers {
		if !request.addHeader(header) {
			return request, usageErrorf(s.cmd, "--header must have the form 'Name: value'")
		}
	}
	request.body, err = readText(ctx, f.bodyFile)
	request.trimPadding()
	return request, err
}
