import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.*;
import org.apache.curator.framework.recipes.atomic.*;
import org.apache.curator.framework.recipes.barriers.*;
import org.apache.curator.framework.recipes.cache.*;
import org.apache.curator.framework.recipes.leader.*;
import org.apache.curator.framework.recipes.locks.*;
import org.apache.curator.framework.recipes.nodes.*;
import org.apache.curator.retry.RetryNTimes;
import org.apache.zookeeper.*;

/** Runs one of Curator's recipes from four clients: CuratorChecks HOSTS NAME. */
public class CuratorChecks {
    interface Work { void run(CuratorFramework client) throws Exception; }

    static final List<CuratorFramework> clients = new ArrayList<>();
    static final AtomicInteger inside = new AtomicInteger(), most = new AtomicInteger();
    static CuratorFramework first;
    static String hosts;

    public static void main(String[] args) {
        try {
            hosts = args[0];
            for (int i = 0; i < 4; i++) clients.add(connect(hosts));
            first = clients.get(0);
            CuratorChecks.class.getDeclaredMethod(args[1]).invoke(null);
            clients.forEach(CuratorFramework::close);
            System.out.println("passed");
            System.exit(0);
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    static CuratorFramework connect(String address) throws Exception {
        CuratorFramework client = CuratorFrameworkFactory.newClient(address, new RetryNTimes(200, 50));
        client.start();
        client.blockUntilConnected();
        return client;
    }

    static void check(boolean holds, String claim) {
        if (!holds) throw new AssertionError(claim);
    }

    static void await(Callable<Boolean> condition, String claim) throws Exception {
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(45);
        while (!condition.call()) {
            check(System.nanoTime() < deadline, claim);
            Thread.sleep(10);
        }
    }

    static void together(Work work) throws Exception {
        List<Callable<Void>> tasks = new ArrayList<>();
        for (CuratorFramework client : clients) tasks.add(() -> { work.run(client); return null; });
        for (Future<Void> done : Executors.newCachedThreadPool().invokeAll(tasks)) done.get();
    }

    /** Stays for a round trip, which gives another holder the time to be seen. */
    static void visit(CuratorFramework client) throws Exception {
        most.accumulateAndGet(inside.incrementAndGet(), Math::max);
        client.checkExists().forPath("/");
        inside.decrementAndGet();
    }

    static void mutex() throws Exception {
        together(client -> {
            InterProcessMutex lock = new InterProcessMutex(client, "/mutex");
            for (int i = 0; i < 20; i++) {
                lock.acquire();
                lock.acquire();
                visit(client);
                lock.release();
                check(lock.isOwnedByCurrentThread(), "the lock is reentrant");
                lock.release();
            }
        });
        check(most.get() == 1, "one holder at a time");
    }

    static void readWriteLock() throws Exception {
        InterProcessReadWriteLock mine = new InterProcessReadWriteLock(first, "/rw");
        InterProcessReadWriteLock theirs = new InterProcessReadWriteLock(clients.get(1), "/rw");
        mine.readLock().acquire();
        check(theirs.readLock().acquire(30, TimeUnit.SECONDS), "readers share");
        theirs.readLock().release();
        check(!theirs.writeLock().acquire(100, TimeUnit.MILLISECONDS), "a writer waits for a reader");
        mine.readLock().release();
        check(theirs.writeLock().acquire(30, TimeUnit.SECONDS), "a writer follows the last reader");
        check(!mine.readLock().acquire(100, TimeUnit.MILLISECONDS), "a reader waits for a writer");
    }

    static void semaphore() throws Exception {
        together(client -> {
            InterProcessSemaphoreV2 leases = new InterProcessSemaphoreV2(client, "/leases", 2);
            for (int i = 0; i < 10; i++) try (Lease lease = leases.acquire()) { visit(client); }
        });
        check(most.get() <= 2, "at most two leases");
        InterProcessSemaphoreV2 leases = new InterProcessSemaphoreV2(first, "/leases", 2);
        leases.acquire(2);
        check(leases.acquire(100, TimeUnit.MILLISECONDS) == null, "no third lease");
    }

    static void leaderLatch() throws Exception {
        together(client -> {
            try (LeaderLatch latch = new LeaderLatch(client, "/latch")) {
                latch.start();
                check(latch.await(45, TimeUnit.SECONDS), "each leads in turn");
                visit(client);
            }
        });
        check(most.get() == 1, "one leader at a time");
    }

    static void leaderSelector() throws Exception {
        together(client -> {
            CountDownLatch terms = new CountDownLatch(3);
            LeaderSelectorListener listener = new LeaderSelectorListenerAdapter() {
                public void takeLeadership(CuratorFramework leader) throws Exception {
                    visit(leader);
                    terms.countDown();
                }
            };
            LeaderSelector selector = new LeaderSelector(client, "/selector", listener);
            selector.autoRequeue();
            selector.start();
            check(terms.await(45, TimeUnit.SECONDS), "each leads three times");
        });
        check(most.get() == 1, "one leader at a time");
    }

    static void barriers() throws Exception {
        DistributedBarrier gate = new DistributedBarrier(first, "/gate");
        gate.setBarrier();
        check(!gate.waitOnBarrier(100, TimeUnit.MILLISECONDS), "a barrier holds");
        together(client -> {
            if (client == first) gate.removeBarrier();
            new DistributedBarrier(client, "/gate").waitOnBarrier();
            DistributedDoubleBarrier both = new DistributedDoubleBarrier(client, "/double", 4);
            inside.incrementAndGet();
            both.enter();
            check(inside.get() == 4, "all have come before any enters");
            most.incrementAndGet();
            both.leave();
            check(most.get() == 4, "all have finished before any leaves");
        });
    }

    static void atomicLong() throws Exception {
        Set<Long> values = ConcurrentHashMap.newKeySet();
        together(client -> {
            DistributedAtomicLong counter = new DistributedAtomicLong(client, "/long", new RetryNTimes(1000, 1));
            for (int i = 0; i < 25; i++) values.add(counter.increment().postValue());
        });
        check(values.size() == 100 && Collections.max(values) == 100, "each value is taken once");
    }

    static void cache() throws Exception {
        CuratorCache cache = CuratorCache.build(first, "/cache");
        cache.start();
        together(client -> {
            String home = "/cache/" + clients.indexOf(client);
            client.create().creatingParentsIfNeeded().forPath(home + "/gone");
            client.delete().forPath(home + "/gone");
            client.setData().forPath(home, "final".getBytes());
        });
        await(() -> cache.size() == 5
            && cache.stream().filter(node -> Arrays.equals(node.getData(), "final".getBytes())).count() == 4,
            "the cache matches the tree");
    }

    static void persistentNode() throws Exception {
        PersistentNode node = new PersistentNode(first, CreateMode.EPHEMERAL, false, "/member", new byte[0]);
        node.start();
        check(node.waitForInitialCreate(30, TimeUnit.SECONDS), "the node is created");
        first.delete().forPath("/member");
        await(() -> first.checkExists().forPath("/member") != null, "the node comes back");
    }

    static void ttlAndContainerNodes() throws Exception {
        first.create().withTtl(100).withMode(CreateMode.PERSISTENT_WITH_TTL).forPath("/ttl");
        first.create().creatingParentContainersIfNeeded().forPath("/box/item");
        first.delete().forPath("/box/item");
        PersistentTtlNode kept = new PersistentTtlNode(first, "/kept", 1000, new byte[0]);
        kept.start();
        await(() -> first.checkExists().forPath("/kept/touch") != null, "the TTL node is touched");
        kept.close();
        await(() -> first.getChildren().forPath("/").equals(List.of("zookeeper")), "all are removed");
    }

    static void transactions() throws Exception {
        var op = first.transactionOp();
        var results = first.transaction().forOperations(
            op.create().forPath("/t"), op.setData().forPath("/t", new byte[3]), op.check().withVersion(1).forPath("/t"));
        check(results.get(1).getResultStat().getDataLength() == 3, "a part sees the parts before it");
        try {
            first.transaction().forOperations(op.delete().forPath("/t"), op.check().forPath("/t"));
            check(false, "the check fails");
        } catch (KeeperException.NoNodeException expected) {
            check(first.checkExists().forPath("/t") != null, "nothing is deleted");
        }
    }

    static void chroot() throws Exception {
        first.create().forPath("/jail");
        ZooKeeper jailed = connect(hosts + "/jail").getZookeeperClient().getZooKeeper();
        BlockingQueue<String> seen = new LinkedBlockingQueue<>();
        jailed.addWatch("/", event -> seen.add(event.getPath()), AddWatchMode.PERSISTENT_RECURSIVE);
        jailed.create("/cell", null, ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL);
        check("/cell".equals(seen.poll(30, TimeUnit.SECONDS)), "events lose the prefix");
        check(jailed.getAllChildrenNumber("/") == 1, "one node is below the root");
        check(jailed.getEphemerals().equals(List.of("/jail/cell")), "the session owns it");
    }

    /** Prints "watching", and waits for a node that is created after the leader has been killed. */
    static void failover() throws Exception {
        long session = first.getZookeeperClient().getZooKeeper().getSessionId();
        CountDownLatch created = new CountDownLatch(1);
        first.getZookeeperClient().getZooKeeper().exists("/later", event -> {
            if (event.getType() == Watcher.Event.EventType.NodeCreated) created.countDown();
        });
        new InterProcessMutex(first, "/held").acquire();
        System.out.println("watching");
        check(created.await(60, TimeUnit.SECONDS), "the watch survives");
        check(first.getZookeeperClient().getZooKeeper().getSessionId() == session, "so does the session");
        check(first.getChildren().forPath("/held").size() == 1, "and the lock");
    }
}
