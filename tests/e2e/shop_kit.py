"""A new user's machine: a repository called shop, a stand-in for Claude Code, its model, and a site that it wants."""

from pathlib import Path

from lab import Response

PRICES = 'rows = [line.split(",") for line in open("prices.csv")]\n'
BETTER_PRICES = 'import csv\nrows = list(csv.reader(open("prices.csv")))\n'

# What the model has the agent do, by the start of the prompt.
TASKS = {
    "Read the docs": f"""echo 'export SHOP=1' > .envrc
                         curl -fsS -o /dev/null https://docs.python.org/3/library/csv.html
                         printf %s '{BETTER_PRICES}' > prices.py""",
    "Write a README": "echo '# Shop' > README.md; git add README.md; git commit -qm 'Add a README'",
    "Tidy up": "echo '# Reads the prices.' >> prices.py",
}


def make_shop(lab, folder):
    lab.write(lab.home / ".gitconfig", "[user]\n  name = Ada\n  email = ada@example.com\n")
    for name, content in {"prices.py": PRICES, "prices.csv": "tea,3\n", ".gitignore": ".env\n",
                          "analyse.py": "print(open('prices.csv').read())\n"}.items():
        lab.write(folder / name, content)
    lab.unconfined("sh", "-ec", "git init -qb main; git add .; git commit -qm First;"
                                "git remote add origin https://github.com/acme/shop.git", cwd=folder).check()
    return folder


def install_agent(lab):
    """Where Claude Code's own installer puts it. Gives the model's mock, which answers only to the real key."""
    program = lab.write(lab.home / ".local/share/claude/versions/2.0.0",
                        Path(__file__).with_name("stand_in_agent.py").read_bytes(), 0o755)
    commands = lab.folder(lab.home / ".local/bin")
    (commands / "claude").symlink_to(program)
    lab.env["PATH"] = f"{commands}:{lab.env['PATH']}"
    key = lab.secret("ANTHROPIC_API_KEY")

    def answer(request):
        if request.header("x-api-key") != key:
            return Response(401)
        return {"command": next(task for start, task in TASKS.items() if request.json()["prompt"].startswith(start))}

    return lab.mock("api.anthropic.com", answer)
