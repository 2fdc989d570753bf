package wire

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"sync"
)

// maxMessage is above the largest error text with every byte escaped.
const maxMessage = 1 << 20

// Decoder reads messages in bounded memory.
type Decoder[T any] struct{ lines *bufio.Scanner }

// NewDecoder reads messages of type T from r.
func NewDecoder[T any](r io.Reader) *Decoder[T] {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxMessage)
	return &Decoder[T]{lines}
}

// Next returns the next message, or io.EOF.
func (d *Decoder[T]) Next() (message T, err error) {
	if !d.lines.Scan() {
		if err := d.lines.Err(); err != nil {
			return message, fmt.Errorf("read a message: %w", err)
		}
		return message, io.EOF
	}
	if err := json.Unmarshal(d.lines.Bytes(), &message); err != nil {
		return message, fmt.Errorf("decode a message: %w", err)
	}
	return message, nil
}

// Encoder writes whole messages, from any goroutine.
type Encoder[T any] struct {
	mu      sync.Mutex
	encoder *json.Encoder
}

// NewEncoder writes messages of type T to w.
func NewEncoder[T any](w io.Writer) *Encoder[T] { return &Encoder[T]{encoder: json.NewEncoder(w)} }

// Send writes one message.
func (e *Encoder[T]) Send(message T) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.encoder.Encode(message)
}
