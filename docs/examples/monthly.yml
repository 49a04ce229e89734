# For a PRIVATE repository: its newest release keeps the scans. Only what may be published is pushed to a public one.
# Files, both optional: rollcall.toml, and exclude.txt.
# Variables: CONTACT, ROLLCALL (the pip address of this project, at a commit), PUBLIC_REPOSITORY (owner/name).
# Secret: PUBLISH_TOKEN, which may write to the public repository.
name: Monthly MCP census
on:
  schedule:
    - cron: "17 3 1 * *"
  workflow_dispatch:
permissions:
  contents: write
concurrency: census
jobs:
  census:
    runs-on: ubuntu-latest
    timeout-minutes: 340
    env:
      GH_TOKEN: ${{ github.token }}
      MCP_ROLLCALL_CONTACT: ${{ vars.CONTACT }}
      ROLLCALL: ${{ vars.ROLLCALL }}
    steps:
      - name: Refuse to keep scans in a public repository
        run: test "$(gh repo view "$GITHUB_REPOSITORY" --json isPrivate --jq .isPrivate)" = true
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install "$ROLLCALL"
      - name: Fetch the history
        id: fetch
        run: |
          kept=$(gh release list --exclude-drafts --limit 1 --json tagName --jq '.[].tagName')
          if [ -n "$kept" ]; then
            gh release download "$kept" --dir fetched
            cat fetched/census.tar.* | tar -x
            rm -r fetched
          fi
      - name: Run, which fails unless the new scan is published
        timeout-minutes: 300
        run: |
          touch exclude.txt rollcall.toml
          mcp-rollcall run census --settings rollcall.toml --exclude exclude.txt
      - name: Keep the history, also of a run that failed
        if: ${{ !cancelled() && steps.fetch.outcome == 'success' }}
        run: |
          tar -c census | split --bytes 1900M - census.tar.
          gh release create "census-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT" census.tar.* --notes "Private scan folders."
          for old in $(gh release list --json tagName --jq '.[3:][].tagName'); do
            gh release delete "$old" --cleanup-tag --yes
          done
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.PUBLIC_REPOSITORY }}
          token: ${{ secrets.PUBLISH_TOKEN }}
          path: public
      - name: Publish census/public alone
        working-directory: public
        run: |
          rm -rf report dataset releases
          cp -r ../census/public/. .
          git add --all
          git -c user.name=census -c user.email=census@users.noreply.github.com commit -m "Publish the census"
          git push
