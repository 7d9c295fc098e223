package daemon

import (
	"io"
	"log/slog"

	"github.com/weir/weir/internal/config"
)

// NewLog returns the log that the settings ask for.
func NewLog(settings config.Log, w io.Writer) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(settings.Level)) // one of slog's own names
	options := &slog.HandlerOptions{Level: level}
	if settings.Format == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
