//go:build wordpress

package e2e

import (
	"regexp"
	"slices"
	"strings"
)

// without takes each of the others out of the lines once.
func without(lines, others []string) (rest []string) {
	counts := map[string]int{}
	for _, other := range others {
		counts[other]++
	}
	for _, line := range lines {
		if counts[line]--; counts[line] < 0 {
			rest = append(rest, line)
		}
	}
	return rest
}

var word = regexp.MustCompile(`[\w…]+`)

func words(line string) []string { return word.FindAllString(line, -1) }

// takeTwin removes from the lines the one that is most like this one, if any has half of its words.
func takeTwin(lines *[]string, line string) (twin string) {
	own := words(line)
	kind, _, _ := strings.Cut(line, " ")
	best, fewest := -1, len(own)
	for i, other := range *lines {
		if !strings.HasPrefix(other, kind+" ") {
			continue
		}
		others := words(other)
		if distance := len(without(own, others)) + len(without(others, own)); distance <= fewest {
			best, fewest = i, distance-1
		}
	}
	if best < 0 {
		return ""
	}
	twin = (*lines)[best]
	*lines = slices.Delete(*lines, best, best+1)
	return twin
}

// unexplained is how the pool's results differ from those of wp-cron.php, beyond what varies between two runs of that.
// A difference is named by its line, and its values are the words that only one side has.
func unexplained(first, second, pool []string) (found []difference) {
	onlyFirst, onlySecond, onlyPool := without(first, second), without(second, first), without(pool, first)
	for _, line := range without(first, pool) {
		// A line that the second run has too must be the same under the pool.
		again := line
		if i := slices.Index(onlyFirst, line); i >= 0 {
			onlyFirst = slices.Delete(onlyFirst, i, i+1)
			again = takeTwin(&onlySecond, line)
		}
		if again == "" {
			continue // it comes and goes
		}
		twin := takeTwin(&onlyPool, line)
		if twin == "" {
			found = append(found, difference{name: line, stock: "there"})
			continue
		}
		varying := without(words(line), words(again))
		steady := without(words(line), varying)
		lacking, added := without(steady, words(twin)), without(words(twin), steady)
		mayAdd := max(len(varying), len(words(again))-len(steady))
		if again == line || len(lacking) > 0 || len(added) > mayAdd {
			found = append(found, difference{line, strings.Join(lacking, " "), strings.Join(added, " ")})
		}
	}
	for _, line := range onlyPool {
		if takeTwin(&onlySecond, line) == "" {
			found = append(found, difference{name: line, pool: "there"})
		}
	}
	return found
}
