"""An application in each framework, and requests with the handler that answers. A handler replies with its name."""

FASTAPI = {
    "backend/app/__init__.py": "",
    "backend/app/config.py": """
        class Settings:
            API: str = "/api"
        settings = Settings()
    """,
    "backend/app/main.py": """
        from fastapi import Depends, FastAPI
        from app import deps
        from app.config import settings
        from app.routers import items, users

        def create_app():
            app = FastAPI()
            for each in (users.router, items.router):
                app.include_router(each, prefix=f"{settings.API}/v1", dependencies=[Depends(deps.audit)])
            app.add_api_route("/health", health, methods=["GET", "POST"])
            return app

        def health(): return "health"
        app = create_app()
    """,
    "backend/app/deps.py": """
        from typing import Annotated
        from fastapi import Depends
        from app.db import connect
        from app.log import write
        def session(): return connect()
        def audit(): write()
        Session = Annotated[object, Depends(session)]
    """,
    "backend/app/db.py": "def connect(): ...",
    "backend/app/log.py": "def write(): ...",
    "backend/app/store.py": "from .cache import recall\ndef load(key): return recall(key)",
    "backend/app/cache.py": "def recall(key): ...",
    "backend/app/mail.py": "def send(): ...",
    "backend/app/routers/users.py": """
        from fastapi import APIRouter as Router
        from .. import mail, store
        from ..deps import Session
        router = Router(prefix="/users")

        @router.get("/me")
        def me(): return "me"

        @router.get(path="/{user_id}")
        async def read_user(user_id: str, db: Session):
            store.load(user_id)
            return "read_user"

        @router.get("/shadowed")
        def shadowed(): return "shadowed"

        @router.delete("/{user_id}")
        def delete_user(user_id: int):
            mail.send()
            return "delete_user"
    """,
    "backend/app/routers/items.py": """
        import fastapi
        router, unused = fastapi.APIRouter(), None
        files = fastapi.APIRouter()

        @files.get("/{rest:path}")
        def download(rest: str): return "download"

        router.include_router(files, prefix="/files")
    """,
}
FASTAPI_REQUESTS = [
    ("GET", "/api/v1/users/me", "me"),
    ("GET", "/api/v1/users/42?x=1", "read_user"),
    ("GET", "/api/v1/users/shadowed", "read_user"),
    ("DELETE", "/api/v1/users/42/", "delete_user"),
    ("GET", "/api/v1/files/a/b%20c.txt", "download"),
    ("POST", "/health", "health"),
    ("PUT", "/api/v1/users/42", None),
    ("GET", "/users/42", None),
]

FLASK = {
    "site_/__init__.py": """
        from flask import Flask

        def create_app():
            app = Flask(__name__)
            register(app)
            return app

        def register(app):
            from site_.shop import bp
            app.register_blueprint(bp, url_prefix="/store")
            from site_.blog import bp
            app.register_blueprint(bp)
    """,
    "site_/shop.py": """
        from flask import Blueprint
        from flask.views import MethodView
        bp = Blueprint("shop", __name__, url_prefix="/shop")

        class Cart(MethodView):
            def get(self): return "Cart.get"
            def post(self): return "Cart.post"

        def add_view(target, paths, view):
            for path in paths:
                target.add_url_rule(path, view_func=view)

        def order(number): return "order"

        add_view(bp, ["/cart", "/basket"], view=Cart.as_view("cart"))
        bp.add_url_rule("/orders/<int:number>", "order", order, methods=("PUT",))
    """,
    "site_/blog/__init__.py": """
        from flask import Blueprint
        bp = Blueprint("blog", __name__, url_prefix="/blog/")
        admin = Blueprint("admin", __name__, url_prefix="/admin")
        bp.register_blueprint(admin)
        from . import views
    """,
    "site_/blog/views.py": """
        from . import admin, bp

        @bp.route("/<slug>", methods=["GET", "POST"])
        def post(slug): return "post"

        @bp.route("/")
        @bp.route("latest")
        def latest(): return "latest"

        @admin.delete("/<path:name>")
        def remove(name): return "remove"
    """,
}
FLASK_REQUESTS = [
    ("GET", "/store/cart", "Cart.get"),
    ("POST", "/store/basket", "Cart.post"),
    ("PUT", "/store/orders/7", "order"),
    ("GET", "/blog/latest", "latest"),
    ("GET", "/blog", "latest"),
    ("POST", "/blog/latest", "post"),
    ("DELETE", "/blog/admin/a/b", "remove"),
    ("PUT", "/store/orders/seven", None),
    ("DELETE", "/store/cart", None),
    ("GET", "/shop/cart", None),
]

DJANGO = {
    "config/settings.py": "ROOT_URLCONF = 'config.urls'\nMIDDLEWARE = ['shop.timing.timed']",
    "config/urls.py": r"""
        from django.urls import include, path, re_path
        from shop import views
        from shop.api import router

        urlpatterns = [
            path("shop/<slug:store>/", include(("shop.urls", "shop"))),
            re_path(r"^archive/(?P<year>[0-9]{4})/$", views.archive),
        ]
        urlpatterns += [path("api/", include(router.urls))]
    """,
    "shop/__init__.py": "",
    "shop/timing.py": "def timed(inner): return inner",
    "shop/pricing.py": "def total(): ...",
    "shop/stock.py": "def reserve(): ...",
    "shop/serializers.py": "from .stock import reserve\nclass Shape:\n    def create(self): reserve()",
    "shop/urls.py": """
        from django.urls import include, path
        from django.views.decorators.csrf import csrf_exempt
        from .views import *

        extra = [path("pay/", csrf_exempt(pay))]
        urlpatterns = [path("cart/<int:pk>/", Cart.as_view()), path("extra/", include(extra))]
    """,
    "shop/views.py": """
        from django.http import HttpResponse
        from django.views import View
        from django.views.decorators.http import require_POST
        from . import pricing

        def archive(request, year): return HttpResponse("archive")

        @require_POST
        def pay(request, store): return HttpResponse("pay")

        class Base(View):
            def get(self, request, **_): return HttpResponse("Cart.get")

        class Cart(Base):
            def post(self, request, **_):
                pricing.total()
                return HttpResponse("Cart.post")
    """,
    "shop/api.py": """
        from django.http import HttpResponse
        from rest_framework import routers, viewsets
        from rest_framework.decorators import action
        from .serializers import Shape

        class Orders(viewsets.ReadOnlyModelViewSet):
            serializer_class = Shape
            def list(self, request, **_): return HttpResponse("Orders.list")
            def retrieve(self, request, pk): return HttpResponse("Orders.retrieve")
            @action(detail=True, methods=["post"], url_path="cancel-now")
            def cancel(self, request, pk): return HttpResponse("Orders.cancel")
            @action(detail=False)
            def recent(self, request): return HttpResponse("Orders.recent")

        router = routers.DefaultRouter()
        router.register(r"orders", Orders, basename="order")
    """,
}
DJANGO_REQUESTS = [
    ("GET", "/archive/2024/", "archive"),
    ("GET", "/shop/a-b/cart/3/", "Cart.get"),
    ("POST", "/shop/a-b/cart/3/", "Cart.post"),
    ("POST", "/shop/a/extra/pay/", "pay"),
    ("GET", "/api/orders/?page=2", "Orders.list"),
    ("GET", "/api/orders.json", "Orders.list"),
    ("GET", "/api/orders/5/", "Orders.retrieve"),
    ("GET", "/api/orders/recent/", "Orders.recent"),
    ("POST", "/api/orders/5/cancel-now/", "Orders.cancel"),
    ("GET", "/archive/24/", None),
    ("GET", "/shop/a/extra/pay/", None),
    ("DELETE", "/api/orders/5/", None),
    ("PUT", "/shop/a/cart/3/", None),
]

COMMONJS = {
    "app.js": r"""
        const express = require("express");
        const app = (module.exports = express());
        const { auth, late } = require("./middleware");
        const PREFIX = "/api";
        app.use(express.json());
        app.use("/admin", require("./admin-only"));
        app.use(`${PREFIX}/v1`, auth, require("./routes"));
        app.use(late);
        app.use("/graphql", function graph(req, res) { res.send("graph"); });
        require("./pages")(app);
        app.get(/^\/old\/(\d+)$/, function old(req, res) { res.send("old"); });
        app.use((error, req, res, next) => require("./report").report(error));
    """,
    "middleware.js": """
        const tokens = require("./tokens");
        exports.auth = (req, res, next) => { tokens.check(); next(); };
        exports.late = (req, res, next) => next();
    """,
    "admin-only.js": "module.exports = (req, res, next) => next();",
    "tokens.js": "function check() {}\nmodule.exports = { check };",
    "report.js": "exports.report = function () {};",
    "store.js": "module.exports = { find() {} };",
    "mail.js": "exports.send = () => {};",
    "pages.js": """
        module.exports = function (app) {
          app.get(["/", "/home"], function home(req, res) { res.send("home"); });
        };
    """,
    "routes/index.js": """
        const router = require("express").Router();
        const table = [{ path: "/users", route: require("./users") }];
        table.forEach(({ path, route }) => router.use(path, route));
        module.exports = router;
    """,
    "routes/users.js": """
        const { Router } = require("express");
        const store = require("../store");
        const mail = require("../mail");
        const router = Router();
        const show = (req, res) => { store.find(); res.send("show"); };
        router.route("/:id").get(show).delete(function remove(req, res) { mail.send(); res.send("remove"); });
        module.exports = router;
    """,
    "client.js": "const api = require('axios').create();\nexports.save = (data) => api.post('/nowhere', data);",
}
COMMONJS_REQUESTS = [
    ("GET", "/api/v1/users/42?x=1", "show"),
    ("GET", "/API/v1/users/42/", "show"),
    ("DELETE", "/api/v1/users/42", "remove"),
    ("GET", "/home", "home"),
    ("GET", "/", "home"),
    ("GET", "/old/12", "old"),
    ("POST", "/graphql/x", "graph"),
    ("GET", "/old/x", None),
    ("POST", "/nowhere", None),
    ("POST", "/api/v1/users/42", None),
]

TYPESCRIPT = {
    "main.ts": """
        import express from "express";
        import routes from "./routes/index.ts";
        import { Books } from "./books.ts";
        const app: express.Express = express();
        app.use("/api", routes).use("/books", new Books().router);
        export default app;
    """,
    "routes/index.ts": """
        import { Router } from "express";
        import { tags } from "./tags.ts";
        export default Router().use("/tags", tags());
    """,
    "routes/tags.ts": """
        import * as express from "express";
        import * as handlers from "../handlers.ts";
        export function tags() {
          const router = express.Router();
          router.get<{ name: string }>("/all{/:name}", handlers.list);
          router.put("/files/*rest", handlers.upload as any);
          return router;
        }
    """,
    "handlers.ts": """
        export const list = (req, res) => res.send("handlers.list");
        export function upload(req, res) { res.send("handlers.upload as any"); }
    """,
    "books.ts": """
        import { Router } from "express";
        export class Books {
          public router = Router();
          private path = "/:isbn";
          constructor() { this.router.patch(`${this.path}/title`, this.rename); }
          private rename = (req, res) => res.send("this.rename");
        }
    """,
}
TYPESCRIPT_REQUESTS = [
    ("GET", "/api/tags/all", "handlers.list"),
    ("GET", "/api/tags/all/red", "handlers.list"),
    ("PUT", "/api/tags/files/a/b", "handlers.upload as any"),
    ("PATCH", "/books/1/title", "this.rename"),
    ("GET", "/api/tags/all/red/x", None),
]
