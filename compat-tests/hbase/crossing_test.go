package hbase

import (
	"fmt"
	"slices"
	"testing"

	"cloud.google.com/go/bigtable"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// The project and instance in which the namespace "default" is, unless flags say otherwise.
const project, instance = "hbase", "default"

// TestRowsCrossProtocols writes a table through the Bigtable API, has the Java
// client read and copy it, and reads the copy through the Bigtable API.
func TestRowsCrossProtocols(t *testing.T) {
	for _, mode := range modes {
		t.Run(mode, func(t *testing.T) {
			address, quorum := startTepui(t, mode)
			admin, client := connectBigtable(t, address)
			err := admin.CreateTableFromConf(t.Context(), &bigtable.TableConf{
				TableID:  "from-bigtable",
				Families: map[string]bigtable.GCPolicy{"all": bigtable.NoGcPolicy(), "two": bigtable.MaxVersionsPolicy(2)},
			})
			if err != nil {
				t.Fatal(err)
			}
			write := bigtable.NewMutation()
			for micros := bigtable.Timestamp(1000); micros <= 3000; micros += 1000 {
				write.Set("all", "", micros, nil)
				write.Set("two", "q\xff", micros, []byte("v\x00"))
			}
			if err := client.Open("from-bigtable").Apply(t.Context(), "r\x00", write); err != nil {
				t.Fatal(err)
			}

			const wantInHBase = `r\x00/all:@3=
r\x00/all:@2=
r\x00/all:@1=
r\x00/two:q\xFF@3=v\x00
r\x00/two:q\xFF@2=v\x00
`
			if got := output(t, java(t, "Crossing", quorum)); got != wantInHBase {
				t.Errorf("HBase's client read\n%swant\n%s", got, wantInHBase)
			}

			row, err := client.Open("from-hbase").ReadRow(t.Context(), "r\x00")
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, cell := range slices.Concat(row["all"], row["two"]) {
				got = append(got, fmt.Sprintf("%s@%d=%s", cell.Column, cell.Timestamp, cell.Value))
			}
			want := []string{"all:@3000=", "all:@2000=", "all:@1000=", "two:q\xff@3000=v\x00", "two:q\xff@2000=v\x00"}
			if !slices.Equal(got, want) {
				t.Errorf("Bigtable's client read %q, want %q", got, want)
			}
			info, err := admin.TableInfo(t.Context(), "from-hbase")
			if err != nil {
				t.Fatal(err)
			}
			rules := map[string]string{}
			for _, family := range info.FamilyInfos {
				rules[family.Name] = family.FullGCPolicy.String()
			}
			if want := bigtable.MaxVersionsPolicy(2).String(); rules["two"] != want || rules["all"] != "" {
				t.Errorf("the copy's rules are %q, want only %q for two", rules, want)
			}
		})
	}
}

// connectBigtable gives Google's clients a connection, so that they look for no other.
func connectBigtable(t *testing.T, address string) (*bigtable.AdminClient, *bigtable.Client) {
	t.Setenv("BIGTABLE_EMULATOR_HOST", address)
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	admin, err := bigtable.NewAdminClient(t.Context(), project, instance, option.WithGRPCConn(conn))
	if err != nil {
		t.Fatal(err)
	}
	config := bigtable.ClientConfig{MetricsProvider: bigtable.NoopMetricsProvider{}}
	client, err := bigtable.NewClientWithConfig(t.Context(), project, instance, config, option.WithGRPCConn(conn))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return admin, client
}
