/* Drives ZooKeeper's C client through a session, printing one line a step: c_client HOSTS. */
#define THREADED
#include <semaphore.h>
#include <stdio.h>
#include <zookeeper/zookeeper.h>

static sem_t signalled;
static int last_event;

static void on_event(zhandle_t *zk, int type, int state, const char *path, void *context) {
    last_event = type;
    if (state == ZOO_CONNECTED_STATE) sem_post(&signalled);
}

int main(int argc, char **argv) {
    char path[64], data[16] = {0};
    int size = sizeof data;
    struct Stat stat;
    struct String_vector children;
    zoo_op_t ops[2];
    zoo_op_result_t results[2];

    sem_init(&signalled, 0, 0);
    zoo_set_debug_level(ZOO_LOG_LEVEL_ERROR);
    zhandle_t *zk = zookeeper_init(argv[1], on_event, 30000, NULL, NULL, 0);
    sem_wait(&signalled);

    zoo_add_auth(zk, "digest", "ann:secret", 10, NULL, NULL);
    printf("create %d\n", zoo_create(zk, "/c", "one", 3, &ZOO_CREATOR_ALL_ACL, 0, NULL, 0));
    zoo_create2(zk, "/c/e-", NULL, -1, &ZOO_OPEN_ACL_UNSAFE, ZOO_EPHEMERAL_SEQUENTIAL, path,
                sizeof path, &stat);
    printf("create2 %s owned %d\n", path, stat.ephemeralOwner == zoo_client_id(zk)->client_id);

    zoo_get(zk, "/c", 1, data, &size, &stat);
    printf("get %s\n", data);
    printf("stale set %d\n", zoo_set(zk, "/c", "two", 3, 5));
    zoo_set(zk, "/c", "two", 3, 0);
    sem_wait(&signalled);
    printf("changed %d\n", last_event == ZOO_CHANGED_EVENT);

    zoo_delete_op_init(&ops[0], path, -1);
    zoo_check_op_init(&ops[1], "/c", 0);
    printf("multi %d\n", zoo_multi(zk, 2, ops, results));
    zoo_get_children(zk, "/c", 0, &children);
    printf("children %d\n", children.count);
    printf("close %d\n", zookeeper_close(zk));
    return 0;
}
