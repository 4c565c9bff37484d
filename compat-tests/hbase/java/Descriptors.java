import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import org.apache.hadoop.hbase.shaded.protobuf.generated.ClientProtos;
import org.apache.hbase.thirdparty.com.google.protobuf.DescriptorProtos.FileDescriptorSet;
import org.apache.hbase.thirdparty.com.google.protobuf.Descriptors.FileDescriptor;

/** Writes the descriptors in HBase's protocol jar to the file args[0], as a FileDescriptorSet. */
public final class Descriptors {
  public static void main(String[] args) throws Exception {
    FileDescriptorSet.Builder set = FileDescriptorSet.newBuilder();
    Path jarPath = Path.of(ClientProtos.class.getProtectionDomain().getCodeSource().getLocation().toURI());
    try (JarFile jar = new JarFile(jarPath.toFile())) {
      for (JarEntry entry : Collections.list(jar.entries())) {
        String name = entry.getName().replace('/', '.');
        if (name.startsWith(ClientProtos.class.getPackageName()) && name.endsWith("Protos.class")) {
          Class<?> generated = Class.forName(name.substring(0, name.lastIndexOf('.')));
          set.addFile(((FileDescriptor) generated.getMethod("getDescriptor").invoke(null)).toProto());
        }
      }
    }
    try (OutputStream out = Files.newOutputStream(Path.of(args[0]))) {
      set.build().writeTo(out);
    }
  }
}
