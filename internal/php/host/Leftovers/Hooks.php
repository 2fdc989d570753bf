<?php

declare(strict_types=1);

namespace QueuetyPool\Leftovers;

/**
 * The callbacks of every action and filter.
 *
 * @phpstan-type Reading array{list<string>, list<array<int, array<string, mixed>>>} The hooks' names, and for each its callbacks by priority.
 */
final class Hooks
{
    private const OWN_CLASSES = '/^(WP_|WC_|Automattic.WooCommerce.)/';

    /**
     * What is set up once in a request, when it is first needed: the hook that begins that, and the one that ends it. Any plugin changes
     * hooks in between, and would in the next process too. If that counted, each webhook and mail of a shop would cost a boot.
     */
    private const SET_UPS = [
        'rest_api_init' => 'rest_api_init',
        'woocommerce_payment_gateways' => 'wc_payment_gateways_initialized',
        'woocommerce_email_classes' => 'woocommerce_email',
    ];

    /** @var Reading */
    private array $last;

    /** @var array<string, Reading> As each set-up began that has not ended. */
    private array $beforeSetUp = [];

    /** @var array<string, array<string, mixed>> The callbacks that set-ups have added or removed since the last call, by hook. */
    private array $ofSetUps = [];

    public function __construct()
    {
        foreach (self::SET_UPS as $first => $last) {
            add_filter($first, function (mixed $value) use ($first): mixed {
                $this->beforeSetUp[$first] = self::read();
                return $value;
            }, PHP_INT_MIN);
            add_action($last, fn (): mixed => $this->endSetUp($first), PHP_INT_MAX);
        }
        $this->last = self::read();
    }

    /** @return string|null A hook that has gained or lost a callback since the last call, if any has. */
    public function changed(): ?string
    {
        [$before, $ofSetUps] = [$this->last, $this->ofSetUps];
        [$this->last, $this->beforeSetUp, $this->ofSetUps] = [self::read(), [], []];
        foreach (self::differences($before, $this->last) as $name => [$gained, $lost]) {
            [$gained, $lost] = [array_diff_key($gained, $ofSetUps[$name] ?? []), array_diff_key($lost, $ofSetUps[$name] ?? [])];
            $gained = array_filter($gained, static fn (mixed $callback): bool => !self::isSetUpOnFirstUse($callback));
            // What is added for shutdown runs only once the last job has.
            if ($lost !== [] || ($gained !== [] && $name !== 'shutdown')) {
                return (string) $name;
            }
        }
        return null;
    }

    private function endSetUp(string $first): void
    {
        foreach (self::differences($this->beforeSetUp[$first] ?? self::read(), self::read()) as $name => [$gained, $lost]) {
            $this->ofSetUps[$name] = $gained + $lost + ($this->ofSetUps[$name] ?? []);
        }
        unset($this->beforeSetUp[$first]);
    }

    /** @return Reading */
    private static function read(): array
    {
        return [array_keys($GLOBALS['wp_filter']), array_column($GLOBALS['wp_filter'], 'callbacks')];
    }

    /**
     * @param Reading $before
     * @param Reading $now
     * @return iterable<string, array{array<string, mixed>, array<string, mixed>}> For each hook that was written to, what it has gained and lost.
     */
    private static function differences(array $before, array $now): iterable
    {
        // An array that has not been written to is the same in memory, so this takes microseconds.
        if ($before === $now) {
            return;
        }
        [$before, $now] = [array_combine(...$before), array_combine(...$now)];
        foreach ($before + $now as $name => $callbacks) {
            if (!isset($before[$name], $now[$name]) || $callbacks !== $now[$name]) {
                [$had, $has] = [self::flatten($before[$name] ?? []), self::flatten($now[$name] ?? [])];
                yield (string) $name => [array_diff_key($has, $had), array_diff_key($had, $has)];
            }
        }
    }

    /** WordPress and WooCommerce hook their own objects in when those are first needed, and would in the next process too. */
    private static function isSetUpOnFirstUse(mixed $callback): bool
    {
        $owner = is_array($callback) ? $callback[0] : '';
        return preg_match(self::OWN_CLASSES, is_object($owner) ? $owner::class : (string) $owner) === 1;
    }

    /**
     * @param array<int, array<string, mixed>> $byPriority
     * @return array<string, mixed>
     */
    private static function flatten(array $byPriority): array
    {
        $all = [];
        foreach ($byPriority as $priority => $callbacks) {
            foreach ($callbacks as $id => $callback) {
                $all["$priority $id"] = $callback['function'];
            }
        }
        return $all;
    }
}
