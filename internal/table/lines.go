// Package table reads the lists that people keep in text files and spreadsheets.
package table

import (
	"encoding/csv"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxSize = 256 << 20

// File is a text file.
type File struct {
	Name, Text string
}

// Open reads a file in UTF-8, or in UTF-16 with a byte order mark, whatever its line ends.
func Open(path string) (File, error) {
	f, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer f.Close()
	var text strings.Builder
	if _, err := io.Copy(&text, transform.NewReader(io.LimitReader(f, maxSize+1), unicode.BOMOverride(transform.Nop))); err != nil {
		return File{}, err
	} else if at, _ := f.Seek(0, io.SeekCurrent); at > maxSize {
		return File{}, fmt.Errorf("%s is larger than the limit of 256 MiB", path)
	} else if strings.ContainsRune(text.String(), 0) {
		return File{}, fmt.Errorf("%s is not text in UTF-8, nor in UTF-16 with a byte order mark", path)
	}
	return File{path, strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text.String())}, nil
}

// Errorf blames a line.
func (f File) Errorf(line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", f.Name, line, fmt.Errorf(format, args...))
}

// Lines yields the number and the trimmed text of each line that is neither blank nor a # comment.
func (f File) Lines() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(f.Text) {
			number++
			if line = strings.TrimSpace(line); strings.Trim(line, separators+`" `) != "" && !strings.HasPrefix(strings.TrimPrefix(line, `"`), "#") && !yield(number, line) {
				return
			}
		}
	}
}

const separators = "\t;,|"

// Rows yields the cells of each such line. They are split at the first of tab,
// semicolon, comma and bar that most lines have, or else at spaces, and may be quoted.
func (f File) Rows() iter.Seq2[int, []string] {
	separator := f.separator()
	return func(yield func(int, []string) bool) {
		for number, line := range f.Lines() {
			// A spreadsheet may name its separator in the first line.
			cells := split(line, separator)
			if len(cells) > 0 && (number > 1 || !strings.HasPrefix(strings.ToLower(line), "sep=")) && !yield(number, cells) {
				return
			}
		}
	}
}

func (f File) separator() rune {
	var lines int
	var with [len(separators)]int
	for _, line := range f.Lines() {
		lines++
		for i, separator := range separators {
			if strings.ContainsRune(line, separator) {
				with[i]++
			}
		}
	}
	for i, separator := range separators {
		if 2*with[i] >= lines && with[i] > 0 {
			return separator
		}
	}
	return ' '
}

func split(line string, separator rune) (cells []string) {
	if separator != ' ' && !strings.ContainsRune(line, separator) {
		// It is a title, or a row that was added by hand.
		if separator = ' '; !strings.ContainsAny(strings.Fields(line)[0], "0123456789.") {
			return []string{line}
		}
	}
	switch {
	case strings.Contains(line, `"`):
		r := csv.NewReader(strings.NewReader(line))
		r.Comma, r.LazyQuotes, r.TrimLeadingSpace = separator, true, separator != '\t'
		cells, _ = r.Read() // with lazy quotes, one line cannot be wrong
	case separator == ' ':
		return strings.Fields(line)
	default:
		cells = strings.Split(line, string(separator))
	}
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	// Tabs may line two columns up. With more, an empty cell keeps its place. Spreadsheets pad rows.
	if separator == '\t' {
		if filled := slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return cell == "" }); len(filled) == 2 {
			return filled
		}
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}
