#!/bin/bash
# An MCP server whose one tool answers once a line is written to the pipe that the call names.
trap 'jobs -p | xargs -r kill' EXIT

answer() {
  echo "{\"jsonrpc\": \"2.0\", \"id\": $1, $2}"
}

while read -r request; do
  [[ $request =~ \"id\":([0-9]+) ]] || continue
  id=${BASH_REMATCH[1]}
  if [[ $request =~ \"protocolVersion\":(\"[^\"]+\") ]]; then
    about='"capabilities": {"tools": {}}, "serverInfo": {"name": "depot", "version": "1"}'
    answer "$id" "\"result\": {\"protocolVersion\": ${BASH_REMATCH[1]}, $about}"
  elif [[ $request = *tools/list* ]]; then
    answer "$id" '"result": {"tools": [{"name": "export", "inputSchema": {"type": "object"}}]}'
  elif [[ $request =~ \"pipe\":\"([^\"]+)\" ]]; then
    pipe=${BASH_REMATCH[1]}
    mkfifo "$pipe"
    { read -r text <>"$pipe" && answer "$id" "\"result\": {\"content\": [{\"type\": \"text\", \"text\": \"$text\"}]}"; } &
  else
    answer "$id" '"error": {"code": -32601, "message": "No such method"}'
  fi
done
