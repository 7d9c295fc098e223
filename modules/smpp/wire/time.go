package wire

import (
	"strings"
	"time"
)

const dateLayout = "060102150405"

// ParseTime reads YYMMDDhhmmsstnnp (7.1.1), where p is + or - for a moment and R
// for a time from now. Nothing, and no time from now, give zero.
func ParseTime(text string, now time.Time) (_ time.Time, ok bool) {
	if len(text) != 16 || strings.Trim(text[:15], "0123456789") != "" {
		return time.Time{}, text == ""
	}
	pair := func(at int) int { return int(text[at]-'0')*10 + int(text[at+1]-'0') }
	switch offset := time.Duration(pair(13)) * 15 * time.Minute; text[15] {
	case 'R':
		if strings.Trim(text[:12], "0") == "" {
			return time.Time{}, true
		}
		return now.UTC().AddDate(pair(0), pair(2), pair(4)).Add(time.Duration(pair(6)*3600+pair(8)*60+pair(10)) * time.Second), true
	case '-':
		offset = -offset
		fallthrough
	case '+':
		local, err := time.Parse("20"+dateLayout, "20"+text[:12])
		return local.Add(time.Duration(text[12]-'0')*time.Second/10 - offset), err == nil && offset.Abs() <= 14*time.Hour
	}
	return time.Time{}, false
}

var lastTime = time.Date(2099, 12, 31, 23, 59, 59, 0, time.UTC)

// FormatTime writes a moment in UTC, or nothing for zero.
func FormatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	} else if t.After(lastTime) {
		t = lastTime // two digits would make it the past
	}
	return string(append(t.UTC().AppendFormat(make([]byte, 0, 16), dateLayout), '0'+byte(t.Nanosecond()/1e8), '0', '0', '+'))
}
