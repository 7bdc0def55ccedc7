# Create the app from this at https://api.slack.com/apps. docs/slack.md has the steps.
display_information:
  name: why-pending
  description: Which pods are stuck Pending, why, and what will unstick them
features:
  bot_user:
    display_name: why-pending
  slash_commands:
    - command: /why-pending
      description: What is stuck Pending, and why
      usage_hint: "[namespace or workload] | capacity | nodes | mute | help"
      should_escape: false
oauth_config:
  scopes:
    bot:
      - commands
      - chat:write
      # Optional: finds a post whose receipt was lost. Without these, a crash in mid-post can double an alert.
      - channels:history
      - groups:history
      # Optional: checks channels at start and in `doctor`, and finds them by #name.
      - channels:read
      - groups:read
settings:
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
