package send

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// Post submits a value to the JSON API, and returns the message's id.
func Post[T any](ctx context.Context, s Server, submission T) (id string, _ error) {
	target, err := url.Parse(s.URL)
	if err != nil {
		return "", err
	}
	listener, transport := address(target), &http.Transport{DisableKeepAlives: true}
	transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, listener.Network, listener.Addr)
	}
	if transport.TLSClientConfig, err = s.TLS.Config(listener.Host()); err != nil {
		return "", err
	}
	body, err := json.Marshal(submission)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(target.Scheme, "+unix")+"://"+hostname+"/v1/messages", bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.SetBasicAuth(s.User, s.Password)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer struct{ ID, Error string }
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Error == "" {
		return answer.ID, err
	}
	return "", fmt.Errorf("the API said: %s", answer.Error)
}
