import java.util.concurrent.Semaphore;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;

/** Prints how many reads or writes a second the Java client makes, with 200 in flight. */
public class JavaLoad {
    private static final int IN_FLIGHT = 200;
    private static final double WARM_UP_SECONDS = 2;

    public static void main(String[] arguments) throws Exception {
        try (ZooKeeper client = new ZooKeeper(arguments[0], 30_000, event -> {})) {
            String path = client.create(
                "/java-", new byte[100], ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL_SEQUENTIAL);
            boolean writes = arguments[1].equals("set");
            rate(client, path, writes, WARM_UP_SECONDS);
            System.out.println(rate(client, path, writes, Double.parseDouble(arguments[2])));
        }
    }

    private static double rate(ZooKeeper client, String path, boolean writes, double seconds)
            throws InterruptedException {
        Semaphore room = new Semaphore(IN_FLIGHT);
        long started = System.nanoTime();
        long count = 0;
        for (; System.nanoTime() - started < seconds * 1e9; count++) {
            room.acquire();
            if (writes) {
                client.setData(path, new byte[100], -1, (code, p, c, stat) -> done(code, room), null);
            } else {
                client.getData(path, false, (code, p, c, data, stat) -> done(code, room), null);
            }
        }
        room.acquire(IN_FLIGHT);
        return count * 1e9 / (System.nanoTime() - started);
    }

    private static void done(int code, Semaphore room) {
        if (code != 0) {
            System.exit(1);
        }
        room.release();
    }
}
