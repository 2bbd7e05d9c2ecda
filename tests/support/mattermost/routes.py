"""The stand-in's REST API. Each handler takes the world, the caller and the request."""

import mimetypes

from aiohttp import web

from tests.support.mattermost.hub import new_id
from tests.support.mattermost.world import Refusal, forbidden

ROUTES = []
OK = {"status": "OK"}


def route(method, path, status=200):
    return lambda handler: ROUTES.append((method, path, status, handler)) or handler


def invalid():
    return Refusal(400, "api.context.invalid_param.app_error")


def public(channel):
    return {name: value for name, value in channel.items() if name not in ("members", "rows")}


def listing(world, posts, **more):
    """`posts` holds more than `order` names: the roots of the threads."""
    roots = {post["root_id"]: world.posts[post["root_id"]] for post in posts if post["root_id"]}
    by_id = roots | {post["id"]: post for post in posts}
    return {"order": [post["id"] for post in posts], "posts": by_id, "next_post_id": "", "prev_post_id": "", **more}


@route("GET", "/users/{id}")
async def get_user(world, user, request):
    if (found := (world.users | {"me": user}).get(request.match_info["id"])) is None:
        raise Refusal(404, "app.user.missing_account.const")
    return found


@route("GET", "/config/client")
async def client_config(world, user, request):
    return {"MaxPostSize": str(world.max_post_size), "MaxFileSize": str(world.max_file_size)}


@route("GET", "/users/{id}/channels")
async def own_channels(world, user, request):
    return [public(channel) for channel in world.channels.values() if user["id"] in channel["members"]]


@route("POST", "/users/{id}/typing")
async def typing(world, user, request):
    if request.match_info["id"] not in ("me", user["id"]):
        raise forbidden()
    world.typing(user, await request.json())
    return OK


@route("POST", "/channels", 201)
async def create_channel(world, user, request):
    body = await request.json()
    return public(world.add_channel(body["type"], body["name"], [user["id"]]))


@route("POST", "/channels/{kind:direct|group}", 201)
async def create_direct_channel(world, user, request):
    members = sorted(await request.json())
    name, kind = "__".join(members), request.match_info["kind"][0].upper()
    known = [channel for channel in world.channels.values() if channel["name"] == name]
    return public(known[0] if known else world.add_channel(kind, name, members))


@route("GET", "/channels/{id}")
async def get_channel(world, user, request):
    return public(world.channel_for(user, request.match_info["id"]))


@route("POST", "/channels/{id}/members", 201)
async def add_member(world, user, request):
    channel, added = world.channel_for(user, request.match_info["id"]), world.users[(await request.json())["user_id"]]
    channel["members"].add(added["id"])
    message = f"@{added['username']} added to the channel by @{user['username']}."
    world.create_post(user, {"channel_id": channel["id"], "type": "system_add_to_channel", "message": message})
    return {"channel_id": channel["id"], "user_id": added["id"]}


@route("GET", "/channels/{id}/posts")
async def channel_posts(world, user, request):
    rows, query = world.channel_for(user, request.match_info["id"])["rows"], request.query
    if since := int(query.get("since", 0)):
        changed = [row for row in rows if row["update_at"] > since]
        cut = sorted(changed, key=lambda row: row["id"])[:1000]  # before sorting, so there are holes
        return listing(world, sorted(cut, key=lambda row: -row["create_at"]))
    size = min(int(query.get("per_page", 60)), 200)
    page = slice(start := size * int(query.get("page", 0)), start + size)
    live = sorted((row for row in rows if not row["delete_at"]), key=lambda row: row["create_at"])
    if after := query.get("after"):
        time = world.posts[after]["create_at"] if after in world.posts else float("inf")
        return listing(world, [row for row in live if row["create_at"] > time][page][::-1])
    return listing(world, live[::-1][page])


@route("POST", "/posts", 201)
async def create_post(world, user, request):
    body = await request.json()
    if body.get("type", "").startswith("system_"):
        raise invalid()
    quiet = request.query.get("silent") == "true"
    if quiet and not user.get("is_bot"):  # mattermost/mattermost#36771
        raise Refusal(403, "api.post.create_post.silent_notification.app_error")
    post = world.create_post(user, body)
    if quiet:
        world.quiet.add(post["id"])
    return post


@route("GET", "/posts/{id}")
async def get_post(world, user, request):
    return world.post_for(user, request.match_info["id"])


@route("PUT", "/posts/{id}/patch")
async def patch_post(world, user, request):
    return world.patch_post(user, request.match_info["id"], await request.json())


@route("DELETE", "/posts/{id}")
async def delete_post(world, user, request):
    world.delete_post(user, request.match_info["id"])
    return OK


@route("GET", "/posts/{id}/thread")
async def thread(world, user, request):
    post, query = world.post_for(user, request.match_info["id"]), request.query
    size, direction = int(query.get("perPage", 200)), query.get("direction")
    if size > 200 or direction not in (None, "up", "down") or ("fromPost" in query and "fromCreateAt" not in query):
        raise invalid()
    root_id = post["root_id"] or post["id"]
    rows = [row for row in world.channels[post["channel_id"]]["rows"] if root_id in (row["id"], row["root_id"])]
    rows = [row for row in rows if not row["delete_at"] and row is not post]
    rows.sort(key=lambda row: (row["create_at"] if direction else 0, row["id"]), reverse=direction == "up")
    if direction and "fromCreateAt" in query:
        start = (int(query["fromCreateAt"]), query.get("fromPost", "~" if direction == "down" else ""))
        beyond = start.__lt__ if direction == "down" else start.__gt__
        rows = [row for row in rows if beyond((row["create_at"], row["id"]))]
    return listing(world, [post, *rows[:size]], has_next=len(rows) > size)


@route("POST", "/reactions")
async def react(world, user, request):
    return world.react(user, await request.json())


@route("GET", "/posts/{id}/reactions")
async def reactions(world, user, request):
    post = world.post_for(user, request.match_info["id"])
    return [reaction for reaction in world.reactions if reaction["post_id"] == post["id"]] or None


@route("POST", "/files", 201)
async def upload(world, user, request):
    if request.content_type == "multipart/form-data":
        form = await request.post()
        channel_id, name, data = form["channel_id"], form["files"].filename, form["files"].file.read()
    else:
        channel_id, name, data = request.query["channel_id"], request.query["filename"], await request.read()
    world.channel_for(user, channel_id)
    if len(data) > world.max_file_size:
        raise Refusal(413, "api.file.upload_file.too_large_detailed.app_error")
    info = {"id": new_id(), "user_id": user["id"], "channel_id": channel_id, "post_id": "", "name": name}
    info |= {"size": len(data), "mime_type": mimetypes.guess_type(name)[0] or ""}
    world.files[info["id"]] = {"info": info, "data": data}
    return {"file_infos": [info], "client_ids": []}


@route("GET", "/files/{id}{info:(/info)?}")
async def get_file(world, user, request):
    if (file := world.files.get(request.match_info["id"])) is None:
        raise Refusal(404, "app.file_info.get.app_error")
    world.channel_for(user, file["info"]["channel_id"])
    return file["info"] if request.match_info["info"] else web.Response(body=file["data"])


@route("POST", "/commands/execute")
async def execute_command(world, user, request):
    raise Refusal(404, "api.command.execute_command.not_found.app_error")


@route("POST", "/hooks/incoming", 201)
async def create_webhook(world, user, request):
    hook = await request.json() | {"id": new_id(), "user_id": user["id"]}
    world.channel_for(user, hook["channel_id"])
    return world.hooks.setdefault(hook["id"], hook)


async def call_webhook(world, request):
    """The post bears the id of the webhook's owner, and whatever name the caller likes."""
    hook, body = world.hooks[request.match_info["id"]], await request.json()
    props = {"from_webhook": "true", "webhook_display_name": hook.get("display_name", "")}
    props |= {"override_username": body.get("username", "webhook"), "attachments": body.get("attachments")}
    post = {"channel_id": hook["channel_id"], "message": body.get("text", ""), "props": props}
    world.create_post(world.users[hook["user_id"]], post | {"type": "slack_attachment" if props["attachments"] else ""})
    return web.Response(text="ok")
