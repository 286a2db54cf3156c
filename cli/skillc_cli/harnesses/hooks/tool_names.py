"""The kind of each known tool. A manifest may use any harness's name to allow a whole kind."""


class ToolKind:
    READ = "read"
    SEARCH = "search"
    WRITE = "write"
    SHELL = "shell"
    WEB_SEARCH = "web search"
    WEB_FETCH = "web fetch"
    QUESTION = "question"
    SKILL = "skill"
    BOOKKEEPING = "bookkeeping"
    OTHER = "other"


# The lines of each kind name the tools of manifests, Claude Code, Gemini CLI and Codex, and then
# those that Copilot CLI, OpenCode, Cline, Cursor and Devin CLI add.
TOOL_NAMES = {
    ToolKind.READ: """view_file view_file_outline view_code_item
        Read NotebookRead LSP ReadMcpResourceTool ReadMcpResourceDirTool
        read_file read_many_files read_mcp_resource
        view_image
        view read lsp read_files ReadLints notebook_read""",
    ToolKind.SEARCH: """grep_search find_by_name list_dir codebase_search
        Grep Glob LS
        glob list_directory search_file_content
        grep_files
        grep rg list search_codebase SemanticSearch find_file_by_name""",
    ToolKind.WRITE: """write_to_file replace_file_content multi_replace_file_content
        Write Edit MultiEdit NotebookEdit
        write_file replace
        apply_patch
        create edit write multiedit editor Delete StrReplace EditNotebook notebook_edit""",
    ToolKind.SHELL: """run_command
        Bash PowerShell Monitor
        run_shell_command
        exec_command shell shell_command
        bash powershell run_commands Shell exec""",
    ToolKind.WEB_SEARCH: """search_web
        WebSearch
        google_web_search
        web_search
        websearch""",
    ToolKind.WEB_FETCH: """read_url_content
        WebFetch
        web_fetch
        webfetch fetch_web_content""",
    ToolKind.QUESTION: """ask_question
        AskUserQuestion
        ask_user
        request_user_input
        question AskQuestion ask_user_question""",
    ToolKind.SKILL: """
        Skill SlashCommand
        activate_skill
        skill skills""",
    ToolKind.BOOKKEEPING: """
        Agent Task Workflow SendMessage ListAgents TeamCreate TeamDelete TodoWrite TodoRead
          TaskCreate TaskGet TaskUpdate TaskList TaskOutput TaskStop BashOutput KillShell
          EnterPlanMode ExitPlanMode ToolSearch StructuredOutput ListMcpResourcesTool
          RefreshMcpTools ReportFindings ReadNotifications PushNotification ScheduleWakeup
          SendUserMessage SubagentHandback WaitForMcpServers CronList Sleep
        invoke_agent complete_task codebase_investigator generalist cli_help write_todos
          update_topic save_memory enter_plan_mode exit_plan_mode get_internal_docs
          list_mcp_resources list_background_processes read_background_output
          tracker_create_task tracker_update_task tracker_get_task tracker_list_tasks
          tracker_add_dependency tracker_visualize
        spawn_agent send_input send_message followup_task wait wait_agent resume_agent close_agent
          interrupt_agent list_agents update_plan tool_search request_permissions sleep
          request_user_input_async send_message_to_user_async list_mcp_resource_templates
          get_context_remaining write_stdin
        read_bash write_bash stop_bash list_bash read_powershell write_powershell stop_powershell
          list_powershell sql session_store_sql read_agent write_agent task task_complete
          report_intent update_todo store_memory tool_search_tool fetch_copilot_cli_documentation
          todowrite todoread plan_enter plan_exit invalid submit_and_exit switch_to_act_mode
          CreatePlan SwitchMode Await todo_write get_output write_to_process kill_shell
          run_subagent read_subagent mcp_list_servers mcp_list_tools""",
}
TOOL_KINDS = {name: kind for kind, names in TOOL_NAMES.items() for name in names.split()}
