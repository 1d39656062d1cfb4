// Relay is the reference for the benchmarks: a minimal program that decodes, signs and forwards each event.
// It has no storage and no retries, and implements only the two API routes that a load uses.
package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"
)

// maxInFlight is the default of a Recapito subscription.
const maxInFlight = 64

type endpoint struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
	slots  chan struct{}
}

type event struct {
	Type string          `json:"type"`
	Data json.RawMessage `json:"data"`
}

type relay struct {
	client *http.Client

	mu        sync.RWMutex
	endpoints map[string][]*endpoint // by tenant
}

func main() {
	listen := flag.String("listen", "127.0.0.1:8471", "`address` to listen on")
	flag.Parse()

	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 0, 1<<16 // high enough that no idle connection is closed
	r := &relay{client: &http.Client{Transport: transport}, endpoints: map[string][]*endpoint{}}

	http.HandleFunc("POST /v1/tenants/{tenant}/subscriptions", r.subscribe)
	http.HandleFunc("POST /v1/tenants/{tenant}/events", r.publish)
	log.Fatal(http.ListenAndServe(*listen, nil))
}

func (r *relay) subscribe(w http.ResponseWriter, request *http.Request) {
	destination := &endpoint{slots: make(chan struct{}, maxInFlight)}
	if err := json.NewDecoder(request.Body).Decode(destination); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	tenant := request.PathValue("tenant")
	r.mu.Lock()
	r.endpoints[tenant] = append(r.endpoints[tenant], destination)
	r.mu.Unlock()
	w.WriteHeader(http.StatusCreated)
}

func (r *relay) publish(w http.ResponseWriter, request *http.Request) {
	var e event
	if err := json.NewDecoder(request.Body).Decode(&e); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.mu.RLock()
	endpoints := r.endpoints[request.PathValue("tenant")]
	r.mu.RUnlock()

	eventUUID := uuid.Must(uuid.NewV7())
	id, now := hex.EncodeToString(eventUUID[:]), time.Now().UTC().Format(time.RFC3339Nano)
	body := fmt.Appendf(nil, `{"data":%s,"id":%q,"timestamp":%q,"type":%q}`, e.Data, id, now, e.Type)
	for _, destination := range endpoints {
		destination.slots <- struct{}{}
		go func() {
			defer func() { <-destination.slots }()
			if err := r.send(destination, id, e.Type, body); err != nil {
				log.Print(err)
			}
		}()
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusAccepted)
	fmt.Fprintf(w, `{"id":%q,"type":%q,"timestamp":%q,"deliveries":%d}`, id, e.Type, now, len(endpoints))
}

func (r *relay) send(destination *endpoint, id, eventType string, body []byte) error {
	request, err := http.NewRequest(http.MethodPost, destination.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, []byte(destination.Secret))
	mac.Write([]byte(timestamp + "."))
	mac.Write(body)
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	request.Header.Set("X-Webhook-Id", id)
	request.Header.Set("X-Webhook-Type", eventType)
	request.Header.Set("X-Webhook-Attempt", "1")
	request.Header.Set("X-Webhook-Timestamp", timestamp)
	request.Header.Set("X-Webhook-Signature", "t="+timestamp+",v1="+hex.EncodeToString(mac.Sum(nil)))

	response, err := r.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
