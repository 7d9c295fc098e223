package config

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxFileSize is far above a file with thousands of sinks or users.
	maxFileSize = 16 << 20
	// These two stop aliases from blowing a small file up.
	maxValues     = 2_000_000
	maxMergeDepth = 16
)

var yamlError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)

// parse returns the root of a file's one document.
func parse(file string, text []byte) (*yaml.Node, error) {
	if len(text) > maxFileSize {
		return nil, Problems{{File: file, Text: "larger than the limit of 16 MiB"}}
	}
	var document, extra yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, Problems{{File: file, Text: "the file is empty; `weir init` writes one to start from"}}
	}
	for err == nil {
		if err = decoder.Decode(&extra); err == nil && !isNull(extra.Content[0]) {
			return nil, Problems{{File: file, Line: extra.Line, Text: "a second YAML document begins here; a configuration is one"}}
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, Problems{syntaxProblem(file, text, err)}
	}
	return document.Content[0], nil
}

func syntaxProblem(file string, text []byte, err error) Problem {
	p := Problem{File: file, Text: err.Error()}
	if match := yamlError.FindStringSubmatch(p.Text); match != nil {
		p.Line, _ = strconv.Atoi(match[1]) // zero if there is none
		p.Text = match[2]
	}
	p.Text = "not valid YAML: " + p.Text
	lines := strings.Split(string(text), "\n")
	switch {
	case p.Line > 0 && p.Line <= len(lines) && strings.HasPrefix(strings.TrimLeft(lines[p.Line-1], " "), "\t"):
		p.Text += " (indent with spaces, not tabs)"
	case strings.HasPrefix(lines[0], "```"):
		p.Line, p.Text = 1, p.Text+" (remove the lines of backticks)"
	case p.Line > 1 && !strings.ContainsAny(lines[0], ":#-") && strings.TrimSpace(lines[0]) != "":
		p.Text += " (if line 1 is a title, begin it with #)"
	}
	return p
}

func isNull(node *yaml.Node) bool { return node == nil || node.ShortTag() == "!!null" }

func resolve(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// pair is one entry of a mapping.
type pair struct {
	name  string
	line  int
	value *yaml.Node
}

// pairs returns a mapping's entries, with those that `<<` merges in. Names are
// compared after fold. It reports false if the node is no mapping.
func (d *decoder) pairs(node *yaml.Node, key string, fold func(string) string, depth int) ([]pair, bool) {
	if node = resolve(node); isNull(node) {
		return nil, true
	}
	if node.Kind != yaml.MappingNode {
		d.blame(key, "expected keys with values, such as `name: value`, and found %s", describe(node))
		return nil, false
	}
	var own, merged []pair
	lines := map[string]int{}
	for i := 0; i < len(node.Content) && d.spend(key); i += 2 {
		name, value := resolve(node.Content[i]), resolve(node.Content[i+1])
		if name.ShortTag() == "!!merge" {
			merged = append(merged, d.merge(value, key, fold, depth+1)...)
			continue
		}
		p := pair{fold(name.Value), name.Line, value}
		if first, twice := lines[p.name]; twice {
			d.lines[join(key, p.name)] = p.line
			d.blame(join(key, p.name), "given twice, first on line %d", first)
			continue
		}
		own, lines[p.name] = append(own, p), p.line
	}
	for _, p := range merged {
		if _, overridden := lines[p.name]; !overridden {
			own, lines[p.name] = append(own, p), p.line
		}
	}
	return own, true
}

func (d *decoder) merge(value *yaml.Node, key string, fold func(string) string, depth int) (merged []pair) {
	if depth > maxMergeDepth {
		d.blame(key, "`<<` is nested more than %d deep", maxMergeDepth)
		d.spent = maxValues + 1
		return nil
	}
	for _, mapping := range items(value) {
		pairs, _ := d.pairs(mapping, key, fold, depth)
		merged = append(merged, pairs...)
	}
	return merged
}

// items returns a list's items. Any other value counts as a list of one.
func items(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

func (d *decoder) spend(key string) bool {
	if d.spent++; d.spent == maxValues {
		d.blame(key, "more than %d values, counting those that aliases repeat", maxValues)
	}
	return d.spent < maxValues
}

// describe never quotes the value, which may be a secret.
func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "keys with values"
	case yaml.SequenceNode:
		return "a list"
	default:
		return "a single value"
	}
}
