import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.LocalHBaseCluster;
import org.apache.hadoop.hbase.zookeeper.MiniZooKeeperCluster;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

/** Runs a real standalone HBase on loopback, with its files in the directory args[0]. */
public final class Reference {
  public static void main(String[] args) throws Exception {
    Configuration conf = HBaseConfiguration.create();
    conf.set("hbase.tmp.dir", args[0]);
    conf.set("hbase.rootdir", new File(args[0], "root").toURI().toString());
    conf.set("hbase.wal.provider", "filesystem");
    conf.setBoolean("hbase.unsafe.stream.capability.enforce", false);
    conf.set("hbase.master.hostname", "localhost");
    conf.set("hbase.unsafe.regionserver.hostname", "localhost");
    for (String server : new String[] {"hbase.master", "hbase.regionserver"}) {
      conf.set(server + ".ipc.address", "127.0.0.1");
      conf.setInt(server + ".port", 0);
      conf.setInt(server + ".info.port", -1);
    }
    conf.setInt("hbase.procedure.remote.dispatcher.delay.msec", 5);
    conf.setInt("hbase.master.start.timeout.localHBaseCluster", 120_000);
    DefaultMetricsSystem.setMiniClusterMode(true);

    int port = new MiniZooKeeperCluster(conf).startup(new File(args[0], "zookeeper"));
    conf.set("hbase.zookeeper.quorum", "127.0.0.1:" + port);
    LocalHBaseCluster cluster = new LocalHBaseCluster(conf);
    cluster.startup();
    System.out.println("HBase running on 127.0.0.1:" + port);
    cluster.join();
  }
}
