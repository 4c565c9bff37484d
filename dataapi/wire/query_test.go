package wire

import (
	"math/rand/v2"
	"slices"
	"testing"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
)

func TestExecuteQueryDecodesAsTheGeneratedCodeDoes(t *testing.T) {
	var req pb.ExecuteQueryRequest
	if err := prototext.Unmarshal([]byte(`instance_name: "i" app_profile_id: "a" prepared_query: "p" resume_token: "r"
		params {key: "b" value {type {bytes_type {}} bytes_value: "x"}} params {key: "s" value {type {string_type {}} string_value: "y"}}
		params {key: "n" value {type {int64_type {}} int_value: -1}} params {key: "f" value {type {float64_type {}} float_value: 1}}
		params {key: "null" value {type {int64_type {}}}} view_parameters {key: "v" value {string_value: "z"}}`), &req); err != nil {
		t.Fatal(err)
	}
	valid, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&req)
	random := rand.New(rand.NewPCG(1, 1))
	for i := range 20_000 {
		b := slices.Concat(valid, valid[:len(valid)*(i%2)])
		for range i % 3 {
			b[random.IntN(len(b))] = byte(random.IntN(64) << random.IntN(3))
		}
		want := new(pb.ExecuteQueryRequest)
		wantErr := proto.Unmarshal(b, want)
		if got, err := DecodeExecuteQuery(b); (err == nil) != (wantErr == nil) || err == nil && !proto.Equal(got, want) {
			t.Fatalf("%x gives %v, %v; want %v, %v", b, got, err, want, wantErr)
		}
	}
}
