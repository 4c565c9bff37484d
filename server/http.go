package server

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

func (n *Node) routes() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", n.serveHealth)
	metrics := sync.OnceValue(n.metrics)
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) { metrics().ServeHTTP(w, r) })
	n.testingRoutes(routes)
	return routes
}

// serveHealth answers 200 while the node holds a lease from coord.
func (n *Node) serveHealth(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), time.Second)
	defer cancel()
	if _, err := n.coord.View(ctx); err != nil {
		http.Error(w, "no majority of the fleet's voting members answers", http.StatusServiceUnavailable)
		return
	}
	_, _ = w.Write([]byte("ok\n")) // the caller has gone
}

func (n *Node) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	counter := func(name, help string, value *atomic.Int64) {
		registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Namespace: "tepui", Name: name, Help: help},
			func() float64 { return float64(value.Load()) }))
	}
	counter("store_written_bytes_total", "Bytes written to SSTables.", &n.counters.FileBytesWritten)
	counter("log_written_bytes_total", "Bytes appended to commit logs.", &n.counters.LogBytesWritten)
	counter("block_reads_total", "Data blocks fetched from the store.", &n.counters.BlockReads)
	counter("block_read_bytes_total", "Bytes of data blocks fetched from the store.", &n.counters.BlockReadBytes)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
