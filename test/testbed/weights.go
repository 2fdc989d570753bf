package testbed

import "strings"

// Weights returns what the server compares in place of each text under utf8mb4_unicode_ci, in hexadecimal.
func (s *Server) Weights(texts []string) ([]string, error) {
	const batch = 1000
	weights := make([]string, len(texts))
	for from := 0; from < len(texts); from += batch {
		var columns []string
		var args, fields []any
		for i := from; i < min(from+batch, len(texts)); i++ {
			columns = append(columns, "HEX(WEIGHT_STRING(CONVERT(? USING utf8mb4) COLLATE utf8mb4_unicode_ci))")
			args, fields = append(args, []byte(texts[i])), append(fields, &weights[i])
		}
		if err := s.Admin.QueryRow("SELECT "+strings.Join(columns, ", "), args...).Scan(fields...); err != nil {
			return nil, err
		}
	}
	return weights, nil
}

// BasicCharacters lists the characters of Unicode's basic plane.
func BasicCharacters() (characters []string) {
	for r := range rune(0x10000) {
		if surrogate := r >= 0xD800 && r <= 0xDFFF; !surrogate {
			characters = append(characters, string(r))
		}
	}
	return characters
}
