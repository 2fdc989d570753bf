package settings

import (
	"maps"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/nearmiss"
)

// FallbackFlag gives a setting a value that everything else outranks. An image or a unit states its
// size with it, since a plain flag there would silence the user's variables.
const FallbackFlag = "default"

// FallbackVariable has the same pairs with spaces between. Unlike arguments, it also reaches a doctor that is run beside the pool.
const FallbackVariable = "QUEUETY_DEFAULT"

// fallbacks returns the values by the name of their flag.
func (inputs Inputs) fallbacks() (map[string]string, error) {
	values, err := parseFallbacks(strings.Fields(inputs.Getenv(FallbackVariable)), "the variable "+FallbackVariable)
	if err != nil {
		return nil, err
	}
	ofFlags, err := parseFallbacks(inputs.Fallbacks, "--"+FallbackFlag)
	if givesSize(ofFlags) {
		maps.DeleteFunc(values, func(flag, _ string) bool { return IsSizeFlag(flag) })
	}
	maps.Copy(values, ofFlags)
	return values, err
}

func givesSize(values map[string]string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(values)), IsSizeFlag)
}

// IsSizeFlag reports whether it is one of the three that say how many workers there are, and so cannot be taken from two places.
func IsSizeFlag(flag string) bool {
	return flag == Workers.Flag() || flag == MinWorkers.Flag() || flag == MaxWorkers.Flag()
}

// IsSizeVariable is IsSizeFlag by the name of a variable.
func IsSizeVariable(name string) bool {
	return IsSizeFlag(Name(strings.TrimPrefix(name, "QUEUETY_")).Flag())
}

func parseFallbacks(pairs []string, origin string) (map[string]string, error) {
	var ofPool []string
	for _, d := range Definitions(nil) {
		if d.Scope == PoolFlag {
			ofPool = append(ofPool, d.Flag())
		}
	}
	values := map[string]string{}
	for _, pair := range pairs {
		flag, value, hasValue := strings.Cut(pair, "=")
		if IsSecretFlag(flag) {
			return nil, Errorf("%s cannot give %s, which is secret; use its own flag or variable", origin, flag)
		}
		isKnown := slices.Contains(ofPool, flag)
		if meant := nearmiss.Of(flag, ofPool); !isKnown && meant != "" {
			return nil, Errorf("%s names %.80q; did you mean %s?", origin, flag, meant)
		}
		if !hasValue || !isKnown {
			return nil, Errorf("%s names %.80q: want a flag that only the pool takes, and its value, such as max-workers=6", origin, flag)
		}
		if earlier, isRepeated := values[flag]; isRepeated && IsListFlag(flag) {
			value = earlier + "," + value
		}
		values[flag] = strings.TrimSpace(value)
	}
	return values, nil
}

// yieldsTo reports whether a is only a fallback, and must give way to a b that was asked for.
func (s *Settings) yieldsTo(a, b Name) bool {
	return s.Values[a].Origin == Fallback && s.outranks(b, a)
}
