# For a PRIVATE repository: its releases keep the scans. Only the report is pushed to a public one.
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
  scan:
    runs-on: ubuntu-latest
    timeout-minutes: 300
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
        run: |
          mkdir -p scans
          for tag in $(gh release list --limit 36 --json tagName --jq '.[].tagName'); do
            gh release download "$tag" --pattern scan.tar --output - | tar -x -C scans
          done
      - name: Scan, and keep the result even if it is partial
        run: |
          name=$(date -u +%Y-%m-%dT%H%M)
          touch exclude.txt
          mcp-rollcall scan --exclude exclude.txt --out "scans/$name" || test $? = 1
          tar -cf scan.tar -C scans "$name"
          gh release create "scan-$name" scan.tar --notes "A private scan folder."
      - name: Report, which fails unless the new scan is complete
        run: |
          mcp-rollcall regrade scans
          mcp-rollcall report scans --out report
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.PUBLIC_REPOSITORY }}
          token: ${{ secrets.PUBLISH_TOKEN }}
          path: public
      - name: Publish the report alone
        working-directory: public
        run: |
          cp ../report/index.html ../report/report.md ../report/aggregates.json .
          git add index.html report.md aggregates.json
          git -c user.name=census -c user.email=census@users.noreply.github.com commit -m "Update the report"
          git push
