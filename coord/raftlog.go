package coord

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// raftLogger passes raft's messages to zap.
type raftLogger struct {
	hclog.Logger // silent; it supplies the methods that carry no message
	log          *zap.Logger
	written      *sync.Map // message to time.Time
}

// repeatInterval spaces out repeats: raft reports a dead peer at every heartbeat.
const repeatInterval = 30 * time.Second

func newRaftLogger(log *zap.Logger) hclog.Logger {
	return raftLogger{
		Logger:  hclog.New(&hclog.LoggerOptions{Level: hclog.Off, Output: io.Discard}),
		log:     log.Named("raft"),
		written: new(sync.Map),
	}
}

// Raft warns of routine events such as elections, so each level moves down.

func (l raftLogger) Info(message string, args ...any)  { l.write(zap.DebugLevel, message, args) }
func (l raftLogger) Warn(message string, args ...any)  { l.write(zap.DebugLevel, message, args) }
func (l raftLogger) Error(message string, args ...any) { l.write(zap.WarnLevel, message, args) }

func (l raftLogger) write(level zapcore.Level, message string, args []any) {
	entry := l.log.Check(level, message)
	if entry == nil {
		return
	}
	if level > zap.DebugLevel {
		if last, ok := l.written.Load(message); ok && time.Since(last.(time.Time)) < repeatInterval {
			return
		}
		l.written.Store(message, time.Now())
	}
	var fields []zap.Field
	for ; len(args) >= 2; args = args[2:] {
		fields = append(fields, zap.String(fmt.Sprint(args[0]), fmt.Sprint(args[1])))
	}
	entry.Write(fields...)
}
