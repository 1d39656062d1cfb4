package redisconn

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Primary is a server that accepts writes. Two values are equal if they refer to the same server.
type Primary struct {
	conn   *Conn
	client *redis.Client
}

// FindPrimary returns the primary that serves the key.
func (c *Conn) FindPrimary(ctx context.Context, key string) (Primary, error) {
	if c.single != nil {
		return Primary{c, c.single}, nil
	}
	client, err := c.cluster.MasterForKey(ctx, key)
	if err != nil {
		return Primary{}, c.reportOutage(ctx, err)
	}
	return Primary{c, client}, nil
}

func (c *Conn) forEachPrimary(ctx context.Context, visit func(context.Context, *redis.Client) error) error {
	if c.single != nil {
		return visit(ctx, c.single)
	}
	return c.cluster.ForEachMaster(ctx, visit)
}

// go-redis returns no client for a primary that is not online, and gives its address only in this error text.
var offlinePrimaryPattern = regexp.MustCompile(`master Redis<(\S+) db:\d+> is (\w+)`)

// DescribeMissingPrimary returns the address and the cause in an error from FindPrimary.
func DescribeMissingPrimary(err error) (address, cause string) {
	cause = err.(UnavailableError).Cause.Error() //nolint:errorlint // FindPrimary does not wrap it
	if match := offlinePrimaryPattern.FindStringSubmatch(cause); match != nil {
		return match[1], "the cluster reports its health as " + match[2]
	}
	return "an unknown address", cause
}

// Address returns the primary's host and port.
func (p Primary) Address() string { return p.client.Options().Addr }

// ReadInfo runs INFO.
func (p Primary) ReadInfo(ctx context.Context, sections ...string) (Info, error) {
	info, err := readInfo(ctx, p.client, sections...)
	if err != nil {
		return nil, p.conn.reportOutage(ctx, err)
	}
	return info, nil
}

// Info holds the fields of a reply to INFO.
type Info map[string]string

func readInfo(ctx context.Context, client *redis.Client, sections ...string) (Info, error) {
	text, err := client.Info(ctx, sections...).Result()
	return parseInfo(text), err
}

func parseInfo(text string) Info {
	info := Info{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			info[name] = value
		}
	}
	return info
}

// Int returns a numeric field, or 0 if the server omitted it.
func (i Info) Int(name string) int64 {
	n, _ := strconv.ParseInt(i[name], 10, 64)
	return n
}
