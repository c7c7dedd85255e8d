package admin

import (
	"context"
	"net/http"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

const recordTimeout = 2 * time.Second

// record notes a change that has been made. action is one word, such as redrive, and detail one
// line without secrets. A full or absent broker must not keep an operator from acting, so the
// process's log has each entry too.
func (a *API) record(r *http.Request, action, detail string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), recordTimeout)
	defer cancel()
	a.Log.Info().Str("action", action).Str("detail", detail).Str("who", who(r)).Str("from", r.RemoteAddr).Msg("an operator made a change")
	err := a.Audit.Add(ctx, &pb.AuditEntry{At: timestamppb.Now(), Who: who(r), From: r.RemoteAddr, Action: action, Detail: detail})
	if err != nil {
		a.Log.Warn().Err(err).Str("action", action).Msg("the audit log lacks this change")
	}
}
