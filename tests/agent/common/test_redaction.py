import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.common.redaction import MASK, find_secret, known_secrets, redact

# Put together here, so that no scanner takes this file for a leak.
FILLER = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
PEM = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{FILLER}\n{FILLER}\n-----END RSA PRIVATE KEY-----"
SECRETS = [
    ("use {} here", "sk-proj-" + FILLER, "API key"),
    ("first line\n{}\nlast", "ghp_" + FILLER, "API key"),
    ("id {}", "AKIA" + "IOSFODNN7EXAMPLE", "API key"),
    ("slack {}", "xoxb-" + "1234567890-abcdef", "API key"),
    ("cookie {}", f"eyJ{FILLER}.{FILLER}.{FILLER}", "token"),
    ("curl -H 'Authorization: Bearer {}' localhost", "opaquevalue", "token"),
    ("psql postgres://app:{}@db:5432/shop", "p@ss:w0rd", "password in a URL"),
    ("redis://:{}@cache", "hunter2", "password in a URL"),
    ("curl -s -u admin:{} localhost", "hunter2", "password"),
    ("mysql -u root -p{} shop", "hunter2", "password"),
    ("deploy --token {} --fast", "abcdef123", "password"),
    ("before\n{}\nafter", PEM, "private key"),
    ("cut short: {}", PEM[:60], "private key"),
    ("export DB_PASSWORD={}\r\nmake", "swordfish", "password or key"),
    ("AWS_SECRET_ACCESS_KEY={}", "wJalr/K7MDENG+bPx", "password or key"),
    ("STRIPE_KEY={}", "plainword", "password or key"),
    ('{{"apiKey": "{}", "n": 1}}', "two words", "password or key"),
    ("password: {}", "swordfish", "password or key"),
    ("secret = '{}'", "abc", "password or key"),
    ("GET /items?access_token={}&page=2", "9f8e7d6c", "password or key"),
    ("The user's password is {}.", "hunter2", "password or key"),
    ("The API key for the staging shop is `{}`, they said", "Tr0ub4dor&3", "password or key"),
]


@pytest.mark.parametrize(("frame", "secret", "kind"), SECRETS)
def test_a_secret_is_masked_and_its_surroundings_stay(frame, secret, kind):
    assert redact(frame.format(secret)) == (frame.format(MASK), 1)
    assert find_secret(frame.format(secret)) == kind
    assert find_secret(frame.format(MASK)) is None


@pytest.mark.parametrize(("frame", "secret", "kind"), SECRETS)
def test_a_secret_is_found_inside_json_text(frame, secret, kind):
    masked, count = redact(json.dumps(frame.format(secret)))
    assert count == 1
    assert json.dumps(secret)[1:-1] not in masked


@pytest.mark.parametrize(
    "text",
    [
        "def login(user: str, password: str) -> Token:",
        "token = read_token(path)",
        "client = Client(api_key=api_key, password=self.password)",
        "if token == expected:",
        "max_tokens: 4096",
        "export API_KEY=$OTHER_KEY TOKEN=${CI_TOKEN} SECRET=$(cat file)",
        "postgres://app:${PASSWORD}@db/shop",
        "OPENAI_API_KEY=<your key>",
        "http://localhost:8080/users/a@b.c",
        "git checkout task-1234567890abcdefgh && pip install sk-learn-compatible-helpers",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "The user keeps the token in 1Password.",
        "The password is stored in vault2. The token is base64-encoded. The secret is 32-bytes long.",
        "The API key is S3_ACCESS_KEY, and the token is ~/.config/v2/token or the password is $PG15.",
        "sorted(rows, key=len); PWD=/home/me",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == (text, 0)


def test_known_values_are_masked_wherever_they_stand_and_overlaps_count_once():
    text = "xcorrect-horsey and API_KEY=correct-horse, on"
    assert redact(text, ["correct-horse", "horse", "on", ""]) == (f"x{MASK}y and API_KEY={MASK}, on", 2)


def test_known_secrets_leave_out_plain_settings():
    environ = {"GH_TOKEN": "from-shell", "LANG": "en_US.UTF-8"}
    dotenv = {"SALT": "x9-y8-z7-w6", "STAGE": "production", "HERMES_MODEL": "gpt-4o-mini", "DB_PASS": "swordfish"}
    assert known_secrets(environ, dotenv) == {"from-shell", "x9-y8-z7-w6", "swordfish"}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(max_size=40), st.text(max_size=40))
def test_a_key_survives_no_surroundings(before, after):
    assert FILLER not in redact(f"{before} ghp_{FILLER} {after}")[0]
