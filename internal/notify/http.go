package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// ParseURL reads one of http or https.
func ParseURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Hostname() == "" {
		return nil, errors.New("want a URL that begins with http:// or https://")
	}
	return parsed, nil
}

// chatEscapes keeps a job's name from being a mention or a link in Slack and its kind.
var chatEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// A redirect would turn the POST into a GET, which has no notice and yet succeeds.
var withoutRedirects = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func post(ctx context.Context, to *url.URL, message Message) error {
	body, err := json.Marshal(map[string]any{"text": chatEscapes.Replace(message.Text), "notices": message.Notices})
	if err != nil {
		return err
	}
	return request(ctx, withoutRedirects, http.MethodPost, to, body)
}

// Ping requests the URL of a dead man's switch.
func Ping(ctx context.Context, to *url.URL) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	return request(ctx, http.DefaultClient, http.MethodGet, to, nil)
}

func request(ctx context.Context, client *http.Client, method string, to *url.URL, body []byte) error {
	asked, err := http.NewRequestWithContext(ctx, method, to.String(), bytes.NewReader(body))
	if err != nil {
		return errors.New("the URL cannot be requested")
	}
	asked.Close = true
	asked.Header.Set("User-Agent", "queuety-pool")
	if body != nil {
		asked.Header.Set("Content-Type", "application/json")
	}
	response, err := client.Do(asked)
	if withURL, failed := errors.AsType[*url.Error](err); failed {
		return withURL.Err
	}
	_ = response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("it answered %d", response.StatusCode)
	}
	return nil
}
