package server

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/tepuidb/tepui/server/console"
)

func (n *Node) routes() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", n.serveHealth)
	metrics := sync.OnceValue(n.metrics)
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) { metrics().ServeHTTP(w, r) })
	n.testingRoutes(routes)
	routes.Handle("/", (&console.Console{Control: n.Control(), SQL: n.sql, Traffic: &n.traffic, Durable: n.config.durable()}).Handler())
	return routes
}

// serveHealth answers 200 once the seed is loaded, while the node holds a lease from coord.
func (n *Node) serveHealth(w http.ResponseWriter, r *http.Request) {
	if !n.seeded() {
		http.Error(w, "the node is starting or loading its seed", http.StatusServiceUnavailable)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), time.Second)
	defer cancel()
	if _, err := n.coord.View(ctx); err != nil {
		http.Error(w, "no majority of the fleet's voting members answers", http.StatusServiceUnavailable)
		return
	}
	_, _ = w.Write([]byte("ok\n")) // the caller has gone
}
