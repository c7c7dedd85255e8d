package markup

import (
	"bytes"
	"strings"

	"github.com/rivo/uniseg"
	"github.com/yuin/goldmark/ast"
	gfm "github.com/yuin/goldmark/extension/ast"
)

// maxColumnWidth keeps one long cell from padding every row. Wider cells stick out.
const maxColumnWidth = 40

type table struct {
	alignments []gfm.Alignment
	// rows starts with the header, and each has a cell for every column.
	rows [][]cell
}

type cell []span

func (r *reader) table(node *gfm.Table) {
	t := &table{alignments: node.Alignments}
	for row := node.FirstChild(); row != nil; row = row.NextSibling() {
		cells := make([]cell, 0, len(t.alignments))
		for c := row.FirstChild(); c != nil; c = c.NextSibling() {
			cells = append(cells, r.line(c))
		}
		if surplus := r.surplus(row.LastChild()); surplus != "" {
			cells[len(cells)-1] = append(cells[len(cells)-1], span{text: surplus})
		}
		t.rows = append(t.rows, cells)
	}
	r.start(block{kind: codeBlock, table: t})
	if r.out.oneLine {
		r.out.add(span{text: t.aligned()})
	} else {
		r.out.add(span{kind: tableSpan, style: monospace, text: t.aligned()})
	}
}

// surplus is what a row has after its last column. GFM drops it.
func (r *reader) surplus(lastCell ast.Node) string {
	if lastCell.Lines().Len() == 0 {
		return ""
	}
	rest, _, _ := bytes.Cut(r.source[lastCell.Lines().At(0).Stop:], []byte("\n"))
	return onOneLine(r.composer.fill(strings.TrimRight(string(rest), "| \t")))
}

// aligned lays the table out for a fixed-width font.
func (t *table) aligned() string {
	texts, widths := make([][]string, len(t.rows)), make([]int, len(t.alignments))
	for y, row := range t.rows {
		for x, c := range row {
			text := dialects[Plain].cell(c)
			texts[y] = append(texts[y], text)
			widths[x] = min(max(widths[x], uniseg.StringWidth(text), 1), maxColumnWidth)
		}
	}
	var out strings.Builder
	for y, row := range texts {
		for x, text := range row {
			row[x] = pad(text, widths[x], t.alignments[x])
		}
		out.WriteString(strings.TrimRight(strings.Join(row, " | "), " ") + "\n")
		if y == 0 {
			for x, width := range widths {
				row[x] = strings.Repeat("-", width)
			}
			out.WriteString(strings.Join(row, "-+-") + "\n")
		}
	}
	return out.String()
}

func pad(text string, width int, alignment gfm.Alignment) string {
	spare, before := max(width-uniseg.StringWidth(text), 0), 0
	switch alignment {
	case gfm.AlignRight:
		before = spare
	case gfm.AlignCenter:
		before = spare / 2
	default:
	}
	return strings.Repeat(" ", before) + text + strings.Repeat(" ", spare-before)
}

var delimiterCells = map[gfm.Alignment]string{
	gfm.AlignNone: " --- |", gfm.AlignLeft: " :-- |", gfm.AlignRight: " --: |", gfm.AlignCenter: " :-: |",
}

func pipeTable(d *dialect, t *table) string {
	var out strings.Builder
	for y, row := range t.rows {
		out.WriteString("|")
		for _, c := range row {
			out.WriteString(" " + d.cell(c) + " |")
		}
		if y == 0 {
			out.WriteString("\n|")
			for _, alignment := range t.alignments {
				out.WriteString(delimiterCells[alignment])
			}
		}
		out.WriteString("\n")
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func htmlTable(d *dialect, t *table) string {
	var out strings.Builder
	out.WriteString(`<table border="1" cellpadding="4" cellspacing="0">` + "\n")
	for y, row := range t.rows {
		tag := "td"
		if y == 0 {
			tag = "th"
		}
		out.WriteString("<tr>")
		for x, c := range row {
			out.WriteString("<" + tag)
			if alignment := t.alignments[x]; alignment != gfm.AlignNone {
				out.WriteString(` align="` + alignment.String() + `"`)
			}
			out.WriteString(">" + d.cell(c) + "</" + tag + ">")
		}
		out.WriteString("</tr>\n")
	}
	return out.String() + "</table>"
}
