package router

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
)

// decimal is an exact number: sign × 0.digits × 10^exponent. Equal numbers are equal structs.
// Unlike a big.Rat, it costs no more than its text is long, even for 1e999999999.
type decimal struct {
	sign     int
	exponent int64
	// digits has no zero at either end.
	digits string
}

// maxExponent is where exponents saturate. It leaves room to add a number's length.
const maxExponent = 1 << 62

// parseDecimal reads a JSON number, or one as Prometheus prints it: +5, 007, .5, 1e+06 or +Inf.
func parseDecimal(text string) (decimal, bool) {
	sign := 1
	if rest, negative := strings.CutPrefix(text, "-"); negative {
		sign, text = -1, rest
	} else {
		text = strings.TrimPrefix(text, "+")
	}
	if text == "Inf" {
		return decimal{sign: sign, exponent: math.MaxInt64}, true
	}

	power := "0"
	if e := strings.IndexAny(text, "eE"); e >= 0 {
		text, power = text[:e], text[e+1:]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	digits := whole + fraction
	if !allDigits(digits) || !allDigits(strings.TrimLeft(power, "+-")) {
		return decimal{}, false
	}
	exponent, err := strconv.ParseInt(power, 10, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return decimal{}, false
	}

	if digits = strings.TrimLeft(digits, "0"); digits == "" {
		return decimal{}, true
	}
	return decimal{
		sign:     sign,
		exponent: min(max(exponent, -maxExponent), maxExponent) + int64(len(digits)-len(fraction)),
		digits:   strings.TrimRight(digits, "0"),
	}, true
}

func allDigits(text string) bool { return text != "" && strings.TrimLeft(text, "0123456789") == "" }

func (d decimal) compare(other decimal) int {
	if d.sign != other.sign {
		return cmp.Compare(d.sign, other.sign)
	}
	return d.sign * cmp.Or(cmp.Compare(d.exponent, other.exponent), cmp.Compare(d.digits, other.digits))
}
