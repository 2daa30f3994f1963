import json
import sys

import django
from django.conf import settings
from django.core.cache import cache
from django.template import Context, Template

backend = "django.core.cache.backends.redis.RedisCache"
settings.configure(
    CACHES={"default": {"BACKEND": backend, "LOCATION": f"redis://127.0.0.1:{sys.argv[1]}"}},
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
)
django.setup()

cache.set("session", {"user": "ada", "roles": ["admin"]}, timeout=60)
cache.add("counter", 40)
cache.set_many({"a": 1, "b": 2})
page = Template("{% load cache %}{% cache 60 banner %}{{ text }}{% endcache %}")
outcome = {
    "object": cache.get("session"),
    "added_twice": cache.add("counter", 0),
    "counter": cache.incr("counter", 2),
    "many": cache.get_many(["a", "b", "c"]),
    "touched": [cache.touch("a", 60), cache.touch("c", 60)],
    "fragment": [page.render(Context({"text": text})) for text in ("first", "second")],
}
cache.clear()
print(json.dumps(outcome | {"after_clear": cache.get("session")}))
