<?php

declare(strict_types=1);

namespace QueuetyPool;

/** The pipes to the Go side: one JSON object per line. */
final class Channel
{
    private int $waitedNs = 0;

    /**
     * @param resource $in
     * @param resource $out
     */
    public function __construct(private readonly mixed $in, private readonly mixed $out)
    {
    }

    /** @return array<string, mixed>|null Null once the pipe has closed. */
    public function receive(): ?array
    {
        // A handler's signal can interrupt the read without the pipe having closed.
        while (($line = fgets($this->in)) === false) {
            if (feof($this->in)) {
                return null;
            }
        }
        $message = json_decode($line, true, flags: JSON_THROW_ON_ERROR);
        if (isset($message['job'])) {
            $size = $message['payload_size'] ?? 0;
            $message['job']['payload'] = $size > 0 ? stream_get_contents($this->in, $size) : '';
        }
        return $message;
    }

    /** @param array<string, mixed> $message */
    public function send(array $message): void
    {
        $flags = JSON_INVALID_UTF8_SUBSTITUTE | JSON_PARTIAL_OUTPUT_ON_ERROR;
        fwrite($this->out, json_encode($message, $flags) . "\n");
    }

    /**
     * @param array<string, mixed> $question
     * @return array{lost: bool, limited: bool, outage: bool}
     */
    public function ask(array $question): array
    {
        $began = hrtime(true);
        $this->send(['question' => $question]);
        $answer = $this->receive() ?? ['lost' => true, 'limited' => false, 'outage' => false];
        $this->waitedNs += hrtime(true) - $began;
        return $answer;
    }

    /** A clock that stands still while a question waits for its answer. */
    public function workingNs(): int
    {
        return hrtime(true) - $this->waitedNs;
    }
}
